"""One address: its channels, the headers of a call, and retries."""

import asyncio
import logging
import random
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import grpc
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ctxstore._errors import Error
from ctxstore._link import Headers, link_headers
from ctxstore._settings import Settings

T = TypeVar("T")

logger = logging.getLogger("ctxstore")

_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    # gRPC's own wait between connection attempts grows to two minutes, far longer than a restart takes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # While a call is open, find out if the server's machine has vanished.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    # It would cost a DNS query for TXT records on every connection.
    ("grpc.service_config_disable_resolution", 1),
)
_FIRST_DELAY, _LONGEST_DELAY = 0.05, 1.0
_WARN_AFTER = 1.0
# Not the global propagator, which would send the application's baggage too.
_TRACE_CONTEXT = TraceContextTextMapPropagator()


class _Channel:
    def __init__(self, settings: Settings) -> None:
        self.certificates = settings.certificates()
        self.methods: dict[str, Any] = {}
        if settings.tls:
            credentials = grpc.ssl_channel_credentials(*self.certificates)
            self.grpc = grpc.aio.secure_channel(settings.address, credentials, _CHANNEL_OPTIONS)
        else:
            self.grpc = grpc.aio.insecure_channel(settings.address, _CHANNEL_OPTIONS)


class Connection:
    """Usable from any thread and event loop: a gRPC channel belongs to one loop, so each loop gets its own."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._channels: dict[asyncio.AbstractEventLoop, _Channel] = {}
        self._lock = threading.Lock()

    def method(self, shape: str, path: str, parse: Callable[[bytes], object]) -> Any:
        """gRPC's callable for the running loop. It takes serialised requests."""
        loop = asyncio.get_running_loop()
        channel = self._channels.get(loop) or self._open(loop)
        if path not in channel.methods:
            channel.methods[path] = getattr(channel.grpc, shape)(path, response_deserializer=parse)
        return channel.methods[path]

    def _open(self, loop: asyncio.AbstractEventLoop) -> _Channel:
        channel = _Channel(self.settings)
        with self._lock:
            # ADK's synchronous runner makes a loop for every turn. A dropped channel closes itself.
            self._channels = {other: kept for other, kept in self._channels.items() if not other.is_closed()}
            self._channels[loop] = channel
        return channel

    async def close(self) -> None:
        with self._lock:
            channels, self._channels = self._channels, {}
        if channel := channels.get(asyncio.get_running_loop()):
            await channel.grpc.close(None)

    async def headers(self) -> Headers:
        headers = dict(link_headers.get())
        _TRACE_CONTEXT.inject(headers)
        if token := await self.settings.token():
            if not (token.isascii() and token.isprintable()):
                raise ValueError("the ctxstore token must be one line of ASCII")
            headers["authorization"] = f"Bearer {token}"
        return tuple(headers.items())

    def error(self, failure: grpc.aio.AioRpcError) -> Error:
        error = Error.of(failure, self.settings.address)
        loop = asyncio.get_running_loop()
        channel = self._channels.get(loop)
        # A channel would go on presenting a certificate that has since been replaced.
        refused = error.code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNAUTHENTICATED)
        if refused and channel and channel.certificates != self.settings.certificates():
            self._open(loop)
        return error

    async def retrying(
        self,
        attempt: Callable[[float], Awaitable[T]],
        safe: Callable[[], bool] = lambda: True,
        timeout: float | None = None,
    ) -> T:
        """Calls `attempt` with the seconds that are left, until it succeeds or trying again is unsafe or futile."""
        start, timeout = time.monotonic(), self.settings.timeout if timeout is None else timeout
        left, delay, warned = timeout, _FIRST_DELAY, False
        while True:
            try:
                return await attempt(left)
            except Error as error:
                # A call that was shed had no effect, whatever its kind.
                shed = error.code == grpc.StatusCode.RESOURCE_EXHAUSTED and error.retry_after is not None
                pause = max(error.retry_after or 0, delay) * random.uniform(1, 1.5)
                elapsed = time.monotonic() - start
                left = timeout - elapsed - pause
                if not (shed or (error.code == grpc.StatusCode.UNAVAILABLE and safe())) or left < _FIRST_DELAY:
                    raise
                if elapsed > _WARN_AFTER and not warned:
                    logger.warning("retrying for up to %.0f s: %s", left, error)
                    warned = True
            await asyncio.sleep(pause)
            delay = min(2 * delay, _LONGEST_DELAY)

"""What the three services share: their options, their client, and ADK's error types."""

import functools
from collections.abc import Awaitable, Callable, Coroutine
from fractions import Fraction
from typing import Any, ParamSpec, Self, TypeVar
from urllib.parse import parse_qsl

import grpc
from google.adk.errors import InvocationNotFoundError, StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.input_validation_error import InputValidationError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.protobuf.timestamp_pb2 import Timestamp

from ctxstore import Client, Error, Options
from ctxstore._settings import service_uri
from ctxstore.common.v1.event_pb2 import ENCODING_ADK_PYTHON
from ctxstore.common.v1.retention_pb2 import Ttl

P = ParamSpec("P")
T = TypeVar("T")

ENCODING = ENCODING_ADK_PYTHON

_END_OF_9999 = 253_402_300_799
_BY_REASON: dict[str, type[Exception]] = {
    "SESSION_EXISTS": AlreadyExistsError,
    "EVENT_CONFLICT": AlreadyExistsError,
    "SESSION_NOT_FOUND": SessionNotFoundError,
    "INVOCATION_NOT_FOUND": InvocationNotFoundError,
    "STALE_REVISION": StaleSessionError,
}


def adk_errors(method: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Raises ADK's type for a failure where it has one, with the `ctxstore.Error` as its cause."""

    @functools.wraps(method)
    async def translated(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await method(*args, **kwargs)
        except Error as error:
            invalid = error.code == grpc.StatusCode.INVALID_ARGUMENT
            if kind := _BY_REASON.get(error.reason, InputValidationError if invalid else None):
                raise kind(str(error)) from error
            raise

    return translated


class AdapterOptions(Options, total=False):
    agents_dir: str
    """ADK's command line passes it. It is not used."""


class Uri:
    """A service's URI. ADK's command line can pass nothing else, so its query may hold options."""

    def __init__(self, service: str, uri: str | None) -> None:
        self._address, _, query = service_uri(service, uri).partition("?")
        self._query = dict(parse_qsl(query, keep_blank_values=True))

    def option(self, name: str, argument: T | None, parse: Callable[[str], T]) -> T | None:
        """The argument if there is one, or else the query's value."""
        text = self._query.pop(name, None)
        try:
            return argument if argument is not None or text is None else parse(text)
        except ValueError as error:
            raise ValueError(f"the URI's option {name} is not valid: {error}") from None

    def ttl(self, argument: float | None) -> Ttl | None:
        lifetime = self.option("ttl", argument, float)
        if lifetime is None:
            return None
        if not 0 < lifetime < _END_OF_9999:
            raise ValueError("ttl must be a positive number of seconds")
        ttl = Ttl()
        ttl.duration.FromNanoseconds(round(lifetime * 1_000_000_000))
        return ttl

    def client(self, options: AdapterOptions) -> Client:
        """Call it last: any option that has not been asked for is a mistake."""
        settings: Any = {name: value for name, value in options.items() if name != "agents_dir"}
        if (timeout := self.option("timeout", options.get("timeout"), float)) is not None:
            settings["timeout"] = timeout
        if self._query:
            raise ValueError(f"unknown options in the URI: {', '.join(self._query)}")
        return Client(self._address, **settings)


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("it must be true or false")
    return text.lower() == "true"


def seconds(time: Timestamp) -> float:
    return time.ToNanoseconds() / 1_000_000_000


def timestamp(seconds: float) -> Timestamp:
    """The nearest time that the contract allows, from 1970 to 9999."""
    time = Timestamp()
    time.FromNanoseconds(round(Fraction(min(max(seconds, 0), _END_OF_9999)) * 1_000_000_000))
    return time


class Adapter:
    client: Client
    """The plain client, for what ADK's interface lacks."""

    async def close(self) -> None:
        await self.client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

"""The three shapes of RPC."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable
from typing import Any, Generic, ParamSpec, TypeVar

import grpc
from google.protobuf.message import Message

from ctxstore import _retry
from ctxstore._connection import Connection

Fields = ParamSpec("Fields")
Request = TypeVar("Request", bound=Message)
Reply = TypeVar("Reply", bound=Message)
T = TypeVar("T")


class _Rpc(Generic[Fields, Request, Reply]):
    def __init__(
        self, connection: Connection, path: str, request: Callable[Fields, Request], reply: type[Reply]
    ) -> None:
        self._connection = connection
        self._path = path
        self._name = path.rpartition("/")[2]
        self._request = request
        self._reply = reply

    async def _start(self, shape: str, request: object, timeout: float | None) -> Any:
        headers = await self._connection.headers()
        method = self._connection.method(shape, self._path, self._reply.FromString)
        return method(request, timeout=timeout, metadata=headers)


class Unary(_Rpc[Fields, Request, Reply]):
    async def __call__(self, *args: Fields.args, **fields: Fields.kwargs) -> Reply:
        """Takes the request's fields, and adds the ids that make a retry safe."""
        request = self._request(*args, **fields)
        _retry.add_ids(self._name, request)
        return await self.send(request)

    async def send(self, request: Request, *, timeout: float | None = None) -> Reply:
        """Sends a request as it is."""
        body = request.SerializeToString()

        async def attempt(seconds: float) -> Reply:
            try:
                reply: Reply = await (await self._start("unary_unary", body, seconds))
            except grpc.aio.AioRpcError as failure:
                raise self._connection.error(failure) from None
            return reply

        return await self._connection.retrying(attempt, lambda: _retry.rule_for(self._name)(request), timeout)

    async def pages(self, *args: Fields.args, **fields: Fields.kwargs) -> AsyncIterator[Reply]:
        """Every page of a listing."""
        request: Any = self._request(*args, **fields)
        while True:
            page: Any = await self.send(request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


class Download(_Rpc[Fields, Request, Reply]):
    """A stream of replies. It has no deadline unless one is given, and is not retried."""

    def __call__(self, *args: Fields.args, **fields: Fields.kwargs) -> AsyncGenerator[Reply, None]:
        return self.send(self._request(*args, **fields))

    async def send(self, request: Request, *, timeout: float | None = None) -> AsyncGenerator[Reply, None]:
        call = await self._start("unary_stream", request.SerializeToString(), timeout)
        try:
            async for reply in call:
                yield reply
        except grpc.aio.AioRpcError as failure:
            raise self._connection.error(failure) from None
        finally:
            call.cancel()


class Upload(_Rpc[Fields, Request, Reply]):
    """A stream of requests. It has no deadline unless one is given, and is not retried."""

    async def __call__(
        self, requests: Iterable[Request] | AsyncIterable[Request], *, timeout: float | None = None
    ) -> Reply:
        call = await self._start("stream_unary", None, timeout)
        try:
            # Written here, since gRPC would turn an exception of the caller's iterator into a cancellation.
            async for request in each(requests):
                try:
                    await call.write(request.SerializeToString())
                except (asyncio.InvalidStateError, grpc.aio.AioRpcError):
                    break  # The call has ended, and its status says why.
            else:
                await call.done_writing()
            reply: Reply = await call
        except grpc.aio.AioRpcError as failure:
            raise self._connection.error(failure) from None
        finally:
            call.cancel()
        return reply


async def each(items: Iterable[T] | AsyncIterable[T]) -> AsyncIterator[T]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item

"""A watch that outlives its connection."""

from collections.abc import AsyncGenerator

import grpc

from ctxstore import _services
from ctxstore._connection import Connection
from ctxstore._errors import Error
from ctxstore.common.v1.event_pb2 import Event
from ctxstore.session.v1 import session_pb2 as pb

_Stream = AsyncGenerator[pb.WatchSessionResponse, None]


class Sessions(_services.SessionService):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._connection = connection

    async def follow(self, request: pb.WatchSessionRequest) -> AsyncGenerator[Event, None]:
        """A session's events as they are stored, with no gap or repeat. It reconnects, and fails if no server answers
        within the client's timeout, or with SESSION_NOT_FOUND when the session ends."""
        rest = pb.WatchSessionRequest()
        rest.CopyFrom(request)

        async def connect(_: float) -> tuple[_Stream, pb.WatchSessionResponse]:
            stream = self.watch_session.send(rest)
            return stream, await anext(stream)

        while True:
            stream, reply = await self._connection.retrying(connect)
            try:
                while True:
                    for event in reply.events:
                        yield event
                    rest.after_sequence, rest.after_cursor = 0, reply.cursor
                    reply = await anext(stream)
            except Error as error:
                # A stream ends with its token, which may have been renewed since.
                if error.code not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNAUTHENTICATED):
                    raise
            finally:
                await stream.aclose()

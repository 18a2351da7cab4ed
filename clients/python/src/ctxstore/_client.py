from typing import Self, Unpack

from ctxstore import _services
from ctxstore._artifacts import Artifacts
from ctxstore._connection import Connection
from ctxstore._sessions import Sessions
from ctxstore._settings import Options, Settings, service_uri


class Client:
    """Every RPC of every service. It connects on first use, and may be shared by threads and event loops.

    async with Client("ctxstore://127.0.0.1:7410") as client:
        session = await client.sessions.create_session(app="travel", user="ada")
    """

    def __init__(
        self,
        uri: str | None = None,
        *,
        session_uri: str | None = None,
        memory_uri: str | None = None,
        artifact_uri: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        uris = [
            service_uri("session", session_uri or uri),
            service_uri("memory", memory_uri or uri),
            service_uri("artifact", artifact_uri or uri),
        ]
        self._connections = {each: Connection(Settings(each, options)) for each in uris}
        sessions, memories, artifacts = (self._connections[each] for each in uris)
        self.sessions = Sessions(sessions)
        self.memories = _services.MemoryService(memories)
        self.artifacts = Artifacts(artifacts)
        self.admin = _services.AdminService(sessions)

    async def close(self) -> None:
        """Ends the connections. A later call opens them again."""
        for connection in self._connections.values():
            await connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

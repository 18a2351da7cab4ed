"""Whole files of any size, over whichever RPC suits it."""

import hashlib
import uuid
from collections.abc import Iterator

from ctxstore import _services
from ctxstore._connection import Connection
from ctxstore._errors import Error
from ctxstore.artifact.v1 import artifact_pb2 as pb

_PIECE = 1 << 20
_ONE_MESSAGE = 3 << 20


class Artifacts(_services.ArtifactService):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._connection = connection

    async def save(self, request: pb.SaveArtifactRequest, content: bytes) -> pb.SaveArtifactResponse:
        """Saves `content` as a new version, with retries. It is bytes, unless `request` sets `text` or `text_json`
        to "" to say that it is that."""
        head = pb.SaveArtifactRequest()
        head.CopyFrom(request)
        head.request_id = head.request_id or str(uuid.uuid4())
        field = head.WhichOneof("content") or "data"
        if len(content) <= _ONE_MESSAGE:
            setattr(head, field, content)
            return await self.save_artifact.send(head)
        setattr(head, field, b"")

        def pieces() -> Iterator[pb.UploadArtifactRequest]:
            yield pb.UploadArtifactRequest(save=head)
            digest = hashlib.sha256()
            for start in range(0, len(content), _PIECE):
                piece = content[start : start + _PIECE]
                digest.update(piece)
                yield pb.UploadArtifactRequest(data=piece)
            yield pb.UploadArtifactRequest(last=True, sha256=digest.hexdigest())

        return await self._connection.retrying(lambda _: self.upload_artifact(pieces()))

    async def load(self, request: pb.LoadArtifactRequest) -> tuple[pb.ArtifactVersion, bytes]:
        """A version and its content, with retries. Text comes as UTF-8, and a pointer has no content."""
        try:
            reply = await self.load_artifact.send(request)
            return reply.artifact, reply.data or (reply.text or reply.text_json).encode()
        except Error as error:
            if error.reason != "ARTIFACT_TOO_LARGE":
                raise

        async def download(_: float) -> tuple[pb.ArtifactVersion, bytes]:
            fields = {field.name: value for field, value in request.ListFields()}
            replies = [reply async for reply in self.download_artifact(**fields)]
            return replies[0].artifact, b"".join(reply.data for reply in replies)

        return await self._connection.retrying(download)

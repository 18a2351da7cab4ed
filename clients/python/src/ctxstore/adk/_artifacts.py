import json
from typing import Any, Unpack

from google.adk.artifacts import BaseArtifactService
from google.adk.artifacts.base_artifact_service import ArtifactVersion, ensure_part
from google.adk.errors.input_validation_error import InputValidationError
from google.genai import types

from ctxstore import Error
from ctxstore.adk._adapter import ENCODING, Adapter, AdapterOptions, Uri, adk_errors, seconds
from ctxstore.adk._encode import values_json
from ctxstore.artifact.v1 import artifact_pb2 as pb


class ArtifactService(Adapter, BaseArtifactService):
    """ADK's versioned files, kept in ctxstore.

    Args:
        uri: By default CTXSTORE_ARTIFACT_URI, CTXSTORE_URI or the local `ctxstore dev`.
        category: The category of what is saved, unless its `custom_metadata` has the key "category".
        ttl: Seconds that a new version lives.
    """

    def __init__(
        self,
        uri: str | None = None,
        *,
        category: str | None = None,
        ttl: float | None = None,
        **options: Unpack[AdapterOptions],
    ) -> None:
        source = Uri("artifact", uri)
        self._category = source.option("category", category, str)
        self._ttl = source.ttl(ttl)
        self.client = source.client(options)

    @adk_errors
    async def save_artifact(
        self,
        *,
        app_name: str,
        user_id: str,
        filename: str,
        artifact: types.Part | dict[str, Any],
        session_id: str | None = None,
        custom_metadata: dict[str, Any] | None = None,
    ) -> int:
        request = pb.SaveArtifactRequest(
            **_scope(app_name, user_id, session_id),
            name=filename,
            metadata_json=values_json(custom_metadata) if custom_metadata else "",
            category=None if "category" in (custom_metadata or ()) else self._category,
            ttl=self._ttl,
        )
        part, artifacts = ensure_part(artifact), self.client.artifacts
        if blob := part.inline_data:
            request.mime_type, request.display_name = blob.mime_type or "", blob.display_name or ""
            content = blob.data or b""
        elif part.text is not None:
            try:
                request.text, content = "", part.text.encode()
            except UnicodeEncodeError:
                request.text_json, content = "", json.dumps(part.text).encode()
        elif (file := part.file_data) and file.file_uri:
            request.mime_type, request.display_name = file.mime_type or "", file.display_name or ""
            request.uri, content = "", file.file_uri.encode()
        else:
            raise InputValidationError("an artifact needs text, inline_data, or file_data with a URI")
        return (await artifacts.save(request, content)).artifact.version

    @adk_errors
    async def load_artifact(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None, version: int | None = None
    ) -> types.Part | None:
        request = pb.LoadArtifactRequest(**_scope(app_name, user_id, session_id), name=filename, version=version)
        try:
            return _part(*await self.client.artifacts.load(request))
        except Error as error:
            if error.reason != "ARTIFACT_NOT_FOUND":
                raise
            return None

    @adk_errors
    async def list_artifact_keys(self, *, app_name: str, user_id: str, session_id: str | None = None) -> list[str]:
        pages = self.client.artifacts.list_artifacts.pages(**_scope(app_name, user_id, session_id), names_only=True)
        return [artifact.name async for page in pages for artifact in page.artifacts]

    @adk_errors
    async def delete_artifact(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None
    ) -> None:
        session = _scope(app_name, user_id, session_id)["session"]
        await self.client.artifacts.delete_artifact(app=app_name, user=user_id, session=session, name=filename)

    @adk_errors
    async def list_versions(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None
    ) -> list[int]:
        scope = _scope(app_name, user_id, session_id)
        pages = self.client.artifacts.list_artifact_versions.pages(**scope, name=filename, names_only=True)
        return [each.version async for page in pages for each in page.versions]

    @adk_errors
    async def list_artifact_versions(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None
    ) -> list[ArtifactVersion]:
        scope = _scope(app_name, user_id, session_id)
        pages = self.client.artifacts.list_artifact_versions.pages(**scope, name=filename)
        return [_version(each) async for page in pages for each in page.versions]

    @adk_errors
    async def get_artifact_version(
        self, *, app_name: str, user_id: str, filename: str, session_id: str | None = None, version: int | None = None
    ) -> ArtifactVersion | None:
        scope = _scope(app_name, user_id, session_id)
        try:
            return _version(await self.client.artifacts.get_artifact_version(**scope, name=filename, version=version))
        except Error as error:
            if error.reason != "ARTIFACT_NOT_FOUND":
                raise
            return None


def _scope(app: str, user: str, session: str | None) -> dict[str, Any]:
    # To the server, an empty session is none, and the file would be shared by all the user's sessions.
    if session == "":
        raise InputValidationError("session_id must not be empty")
    return {"app": app, "user": user, "session": session, "encoding": ENCODING}


def _part(artifact: pb.ArtifactVersion, content: bytes) -> types.Part:
    mime_type, display_name = artifact.mime_type or None, artifact.display_name or None
    match artifact.kind:
        case pb.KIND_TEXT:
            return types.Part(text=content.decode())
        case pb.KIND_TEXT_JSON:
            return types.Part(text=json.loads(content))
        case pb.KIND_POINTER:
            file = types.FileData(file_uri=artifact.uri, mime_type=mime_type, display_name=display_name)
            return types.Part(file_data=file)
        case _:
            return types.Part(inline_data=types.Blob(data=content, mime_type=mime_type, display_name=display_name))


def _version(artifact: pb.ArtifactVersion) -> ArtifactVersion:
    return ArtifactVersion(
        version=artifact.version,
        canonical_uri=artifact.canonical_uri,
        custom_metadata=json.loads(artifact.metadata_json or "{}"),
        create_time=seconds(artifact.create_time),
        mime_type=artifact.mime_type or None,
    )

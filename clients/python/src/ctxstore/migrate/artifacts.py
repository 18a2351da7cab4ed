"""Copies and checks artifacts. Version numbers are kept, since events refer to them."""

import json
from typing import Any

from google.adk.artifacts import BaseArtifactService
from google.genai import types

from ctxstore.adk import ArtifactService
from ctxstore.adk._encode import values_json
from ctxstore.migrate.compare import Report, place_of

_TOMBSTONE = types.Part(inline_data=types.Blob(mime_type="application/octet-stream", data=b""))


async def files(source: BaseArtifactService, app: str, user: str, session: str | None) -> list[dict[str, Any]]:
    """The arguments that address each artifact of a session, or else of the user."""
    scope = {"app_name": app, "user_id": user, "session_id": session}
    names = await source.list_artifact_keys(app_name=app, user_id=user, session_id=session)
    # A session's listing has the user's files too, some of them under bare names that have no version here.
    own = [name for name in names if session is None or not name.startswith("user:")]
    return [{**scope, "filename": name} for name in own]


def place(file: dict[str, Any]) -> str:
    return place_of(file["app_name"], file["user_id"], file["session_id"], file["filename"])


async def copy(source: BaseArtifactService, target: ArtifactService, file: dict[str, Any]) -> None:
    records = {record.version: record for record in await source.list_artifact_versions(**file)}
    if not records:
        return
    held = await target.list_versions(**file)
    added = range(held[-1] + 1 if held else 0, max(records) + 1)
    for version in added:
        record = records.get(version)
        # A rewind's tombstone loads as nothing. One also holds the place of a number that the source skipped.
        part = (record and await source.load_artifact(**file, version=version)) or _TOMBSTONE
        await target.save_artifact(**file, artifact=part, custom_metadata=record.custom_metadata if record else None)
    for version in (*held, *added):
        skipped = version not in records and version < max(records)
        if skipped and await target.load_artifact(**file, version=version) is None:
            await target.client.artifacts.delete_artifact(
                app=file["app_name"],
                user=file["user_id"],
                session=file["session_id"],
                name=file["filename"],
                version=version,
            )


async def check(source: BaseArtifactService, target: ArtifactService, report: Report, file: dict[str, Any]) -> None:
    records = await source.list_artifact_versions(**file)
    if not records:
        return
    copies = await target.list_artifact_versions(**file)
    if [record.version for record in records] != [each.version for each in copies]:
        report.problems.append(f"{place(file)}: has other versions than the source")
        return
    for record, kept in zip(records, copies, strict=True):
        parts = [await store.load_artifact(**file, version=record.version) for store in (source, target)]
        original, twin = (
            [part and part.model_dump(), json.loads(values_json(each.custom_metadata))]
            for part, each in zip(parts, (record, kept), strict=True)
        )
        report.compare(f"{place(file)}, version {record.version}", original, twin)
    report.checked.update({"artifacts": 1, "artifact versions": len(records)})

"""Which requests may be sent again when their outcome is unknown. The comments in proto/ give the reasons."""

import uuid
from collections.abc import Callable
from typing import Any

from google.protobuf.message import Message

_READS = ("Get", "List", "Search", "Load")
_NEW_SESSION = {"CreateSession": ["session"], "ForkSession": ["new_session"]}


def _always(request: Any) -> bool:
    return True


def _never(request: Any) -> bool:
    return False


def _has_request_id(request: Any) -> bool:
    return bool(request.request_id)


def _events_have_ids(request: Any) -> bool:
    # ADK gives every event an id.
    return all(event.id or event.adk_json for event in _events(request))


WRITES: dict[str, Callable[[Any], bool]] = {
    "CreateSession": _has_request_id,
    "UpdateSession": _always,
    "DeleteSession": _always,
    "AppendEvent": _events_have_ids,
    "AppendEvents": _events_have_ids,
    "UpdateState": _always,
    "CompactSession": _has_request_id,
    "UpdateCompaction": _always,
    "RewindSession": _has_request_id,
    "ForkSession": _has_request_id,
    "IngestEvents": _events_have_ids,
    "IngestSession": _always,
    "AddMemories": _always,
    "CorrectMemory": _always,
    "RollBackMemory": _always,
    "DeleteMemory": _always,
    "ForgetMemories": _always,
    "SaveArtifact": _has_request_id,
    "DeleteArtifact": _always,
    "RestoreArtifacts": _has_request_id,
    "CopyArtifacts": _always,
    "EraseUser": _always,
    "RecordSteps": _never,
    "ReleaseSession": _always,
    "AdvanceErasure": _always,
}


def rule_for(method: str) -> Callable[[Any], bool]:
    return _always if method.startswith(_READS) else WRITES.get(method, _never)


def _events(request: Any) -> Any:
    return [request.event] if "event" in request.DESCRIPTOR.fields_by_name else request.events


def add_ids(method: str, request: Message) -> None:
    """Fills in the ids that make a request safe to send again, where the caller gave none."""
    rule = WRITES.get(method)
    unnamed: list[tuple[Any, str]] = []
    if rule is _has_request_id:
        unnamed = [(request, field) for field in ("request_id", *_NEW_SESSION.get(method, ()))]
    elif rule is _events_have_ids:
        unnamed = [(event, "id") for event in _events(request) if event.ByteSize() and not event.adk_json]
    for message, field in unnamed:
        if not getattr(message, field):
            setattr(message, field, str(uuid.uuid4()))

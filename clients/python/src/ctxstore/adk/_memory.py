import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Unpack

from google.adk.errors.input_validation_error import InputValidationError
from google.adk.events import Event
from google.adk.memory import BaseMemoryService
from google.adk.memory.base_memory_service import SearchMemoryResponse
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions import Session
from google.genai import types

from ctxstore import from_values, to_values
from ctxstore.adk._adapter import ENCODING, Adapter, AdapterOptions, Uri, adk_errors, seconds, timestamp
from ctxstore.adk._encode import batches, values_json
from ctxstore.common.v1.value_pb2 import Value
from ctxstore.memory.v1 import memory_pb2 as pb

# Holds an entry's `timestamp` if that is not ISO 8601, such as "last spring".
_FREE_TIME = "adk:timestamp"


class MemoryService(Adapter, BaseMemoryService):
    """ADK's long-term memory, kept in ctxstore.

    Args:
        uri: By default CTXSTORE_MEMORY_URI, CTXSTORE_URI or the local `ctxstore dev`.
        category: The category of what is added, unless its `custom_metadata` has the key "category".
        ttl: Seconds that a new memory lives.
        limit: The most memories that a search returns; 10 by default.
        max_tokens: The most tokens of text that a search returns.
    """

    def __init__(
        self,
        uri: str | None = None,
        *,
        category: str | None = None,
        ttl: float | None = None,
        limit: int | None = None,
        max_tokens: int | None = None,
        **options: Unpack[AdapterOptions],
    ) -> None:
        source = Uri("memory", uri)
        self._category = source.option("category", category, str)
        self._ttl = source.ttl(ttl)
        self._limit = source.option("limit", limit, int)
        self._max_tokens = source.option("max_tokens", max_tokens, int)
        self.client = source.client(options)

    async def add_session_to_memory(self, session: Session) -> None:
        await self.add_events_to_memory(
            app_name=session.app_name, user_id=session.user_id, session_id=session.id, events=session.events
        )

    @adk_errors
    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        metadata = _metadata(custom_metadata or {})
        options = pb.IngestOptions(
            metadata=metadata, category=None if "category" in metadata else self._category, ttl=self._ttl
        )
        for batch in batches(events):
            await self.client.memories.ingest_events(
                app=app_name, user=user_id, session=session_id, events=batch, encoding=ENCODING, options=options
            )

    @adk_errors
    async def add_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        memories: Sequence[MemoryEntry],
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        if new := [self._new_memory(entry, custom_metadata or {}) for entry in memories]:
            await self.client.memories.add_memories(app=app_name, user=user_id, memories=new)

    def _new_memory(self, entry: MemoryEntry, shared: Mapping[str, object]) -> pb.NewMemory:
        text = "\n".join(part.text for part in entry.content.parts or () if part.text and not part.thought)
        if not text:
            raise InputValidationError("a memory needs a part with text")
        metadata, time = {**shared, **entry.custom_metadata}, None
        if entry.timestamp:
            try:
                time = timestamp(datetime.fromisoformat(entry.timestamp).timestamp())
            except ValueError:
                metadata[_FREE_TIME] = entry.timestamp
        return pb.NewMemory(
            id=entry.id,
            text_json=json.dumps(text),
            author=entry.author,
            role=entry.content.role,
            time=time,
            metadata=_metadata(metadata),
            category=None if "category" in metadata else self._category,
            ttl=self._ttl,
        )

    @adk_errors
    async def search_memory(self, *, app_name: str, user_id: str, query: str) -> SearchMemoryResponse:
        found = await self.client.memories.search_memories(
            app=app_name,
            user=user_id,
            query=query.encode(errors="replace").decode(),
            limit=self._limit,
            max_tokens=self._max_tokens,
        )
        return SearchMemoryResponse(memories=[_entry(hit.memory) for hit in found.hits])

    @adk_errors
    async def delete_memory(self, *, app_name: str, user_id: str, memory_id: str | None = None) -> None:
        if memory_id:
            await self.client.memories.delete_memory(app=app_name, user=user_id, id=memory_id)


def _metadata(values: Mapping[str, object]) -> dict[str, Value]:
    return to_values(json.loads(values_json(values)))


def _entry(memory: pb.Memory) -> MemoryEntry:
    text = json.loads(memory.text_json) if memory.text_json else memory.text
    metadata = from_values(memory.metadata)
    time = metadata.pop(_FREE_TIME, None)
    return MemoryEntry(
        id=memory.id,
        content=types.Content(role=memory.role or None, parts=[types.Part(text=text)]),
        author=memory.author or None,
        timestamp=time if isinstance(time, str) else datetime.fromtimestamp(seconds(memory.time), UTC).isoformat(),
        custom_metadata=metadata,
    )

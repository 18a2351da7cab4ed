"""Reads a session's events, fetching only what has changed since the last read.

The cache holds text as the server sent it, and every load builds new objects from that. So no edit of a loaded session
can reach another load, and a redacted event is only ever seen in its stored form.
"""

import sys
import threading
from collections import OrderedDict
from typing import NamedTuple

from ctxstore import Client
from ctxstore.adk._adapter import ENCODING
from ctxstore.common.v1.event_pb2 import Event
from ctxstore.session.v1 import session_pb2 as pb

Key = tuple[str, str, str]

_ENTRY_BYTES = 1024


class _Entry(NamedTuple):
    cursor: str
    events: list[str]
    """Never changed once it is cached. The event with sequence number n is at n - 1."""
    size: int


_EMPTY = _Entry("", [], _ENTRY_BYTES)


class Histories:
    def __init__(self, client: Client, max_bytes: int) -> None:
        self._sessions = client.sessions
        self._max_bytes = max_bytes
        self._entries: OrderedDict[Key, _Entry] = OrderedDict()
        self._lock = threading.Lock()
        self.size = 0

    async def read(self, key: Key, only: pb.EventFilter) -> tuple[pb.GetSessionResponse, list[Event]]:
        """The first reply, and the events of every page."""
        app, user, session = key
        reply = await self._sessions.get_session(app=app, user=user, session=session, filter=only, encoding=ENCODING)
        events = list(reply.events)
        if token := reply.next_page_token:
            async for page in self._sessions.list_events.pages(
                app=app, user=user, session=session, filter=only, encoding=ENCODING, page_token=token
            ):
                events += page.events
        return reply, events

    async def read_all(self, key: Key) -> tuple[pb.Session, list[str]]:
        held = self._entries.get(key, _EMPTY)
        reply, changed = await self.read(key, pb.EventFilter(after_cursor=held.cursor))
        held = _EMPTY if reply.reset else held
        events, size = held.events.copy(), held.size
        for event in changed:
            text, index = event.adk_json, event.sequence - 1
            size += sys.getsizeof(text)
            if index < len(events):
                size -= sys.getsizeof(events[index])
                events[index] = text
            else:
                events.append(text)
        self._replace(key, _Entry(reply.cursor, events, size))
        return reply.session, events

    def forget(self, key: Key) -> None:
        self._replace(key, None)

    def _replace(self, key: Key, entry: _Entry | None) -> None:
        """If a slower read overwrites a newer entry, the next read merely fetches more."""
        with self._lock:
            if old := self._entries.pop(key, None):
                self.size -= old.size
            if entry and entry.size <= self._max_bytes:
                self._entries[key] = entry
                self.size += entry.size
            while self._entries and self.size > self._max_bytes:
                self.size -= self._entries.popitem(last=False)[1].size

import asyncio
import json
from typing import Any, Unpack
from weakref import WeakValueDictionary

from google.adk.errors.input_validation_error import InputValidationError
from google.adk.events import Event
from google.adk.platform import uuid as adk_uuid
from google.adk.sessions import BaseSessionService, Session, State
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse

from ctxstore import Error
from ctxstore.adk._adapter import ENCODING, Adapter, AdapterOptions, Uri, adk_errors, boolean, seconds, timestamp
from ctxstore.adk._decode import parse_events
from ctxstore.adk._encode import event_json, values_json, without_temp
from ctxstore.adk._history import Histories, Key
from ctxstore.adk._window import Window, read_window
from ctxstore.session.v1 import session_pb2 as pb

_DEFAULT_CACHE_BYTES = 64 << 20


class SessionService(Adapter, BaseSessionService):
    """ADK's sessions and state, kept in ctxstore.

    Args:
        uri: By default CTXSTORE_SESSION_URI, CTXSTORE_URI or the local `ctxstore dev`.
        window: Load only this, unless a load has a config of its own.
        cache_bytes: How much event text to keep, so that a load fetches only what is new. 0 keeps none.
        cascade: Deleting a session also deletes its artifacts, and the memories that came from it alone.
        category: The category of events whose `custom_metadata` lacks the key "category". It is added there.
        ttl: Seconds that a new session lives.
    """

    def __init__(
        self,
        uri: str | None = None,
        *,
        window: Window | None = None,
        cache_bytes: int | None = None,
        cascade: bool | None = None,
        category: str | None = None,
        ttl: float | None = None,
        **options: Unpack[AdapterOptions],
    ) -> None:
        source = Uri("session", uri)
        self._window = source.option("window", window, Window.parse)
        cache_bytes = source.option("cache_bytes", cache_bytes, int)
        self._cascade = source.option("cascade", cascade, boolean)
        self._category = source.option("category", category, str)
        self._ttl = source.ttl(ttl)
        self.client = source.client(options)
        self._histories = Histories(self.client, _DEFAULT_CACHE_BYTES if cache_bytes is None else cache_bytes)
        self._append_locks: WeakValueDictionary[tuple[int, int], asyncio.Lock] = WeakValueDictionary()

    @adk_errors
    async def create_session(
        self, *, app_name: str, user_id: str, state: dict[str, Any] | None = None, session_id: str | None = None
    ) -> Session:
        created = await self.client.sessions.create_session(
            app=app_name,
            user=user_id,
            session=(session_id or "").strip() or adk_uuid.new_uuid(),
            state_json=values_json(without_temp(state)) if state else "",
            ttl=self._ttl,
            encoding=ENCODING,
        )
        return _session(created, [])

    @adk_errors
    async def get_session(
        self, *, app_name: str, user_id: str, session_id: str, config: GetSessionConfig | None = None
    ) -> Session | None:
        key = (app_name, user_id, (session_id or "").strip())
        if not key[2]:
            return None
        try:
            session, events = await self._read(key, config or self._window)
        except Error as error:
            if error.reason != "SESSION_NOT_FOUND":
                raise
            self._histories.forget(key)
            return None
        return _session(session, events)

    async def _read(self, key: Key, config: GetSessionConfig | None) -> tuple[pb.Session, list[str]]:
        if isinstance(config, Window):
            return await read_window(self.client, key, config)
        if config is None or (config.num_recent_events is None and config.after_timestamp is None):
            return await self._histories.read_all(key)
        start = None if config.after_timestamp is None else timestamp(config.after_timestamp)
        reply, events = await self._histories.read(key, pb.EventFilter(from_time=start, last=config.num_recent_events))
        return reply.session, [event.adk_json for event in events]

    @adk_errors
    async def list_sessions(self, *, app_name: str, user_id: str | None = None) -> ListSessionsResponse:
        # To the server, no user means every user.
        if user_id == "":
            return ListSessionsResponse()
        # Paged by id, so that a session that is appended to meanwhile is still listed exactly once.
        pages = self.client.sessions.list_sessions.pages(
            app=app_name, user=user_id, by_id=True, include_state=True, page_size=1000, encoding=ENCODING
        )
        sessions = [_session(session, []) async for page in pages for session in page.sessions]
        sessions.sort(key=lambda session: (session.last_update_time, session.user_id, session.id))
        return ListSessionsResponse(sessions=sessions)

    @adk_errors
    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        if session_id := (session_id or "").strip():
            await self.client.sessions.delete_session(
                app=app_name, user=user_id, session=session_id, cascade=bool(self._cascade)
            )
            self._histories.forget((app_name, user_id, session_id))

    @adk_errors
    async def get_user_state(self, *, app_name: str, user_id: str) -> dict[str, Any]:
        state = _state(await self.client.sessions.get_state(app=app_name, user=user_id, encoding=ENCODING))
        prefix = State.USER_PREFIX
        return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}

    async def append_event(self, session: Session, event: Event) -> Event:
        await self.append_events(session, [event])
        return event

    @adk_errors
    async def append_events(self, session: Session, events: list[Event]) -> list[Event]:
        whole = [event for event in events if not event.partial]
        if not whole:
            return list(events)
        # Parallel agents share a session object, and each append needs the revision that the one before it got.
        lock = self._append_locks.setdefault((id(asyncio.get_running_loop()), id(session)), asyncio.Lock())
        async with lock:
            expected = session._storage_update_marker
            session._storage_update_marker = revision = await self._store(session, whole, expected)
            # The server takes a repeated event once, and so must the session object.
            may_repeat = len(whole) > 1 or expected in (None, revision)
            seen = {event.id for event in session.events} if may_repeat else set()
            for event in whole:
                if event.id not in seen:
                    seen.add(event.id)
                    await super().append_event(session, event)
                    session.last_update_time = event.timestamp
        return list(events)

    async def _store(self, session: Session, events: list[Event], expected: str | None) -> str:
        if not all(event.id for event in events):
            raise InputValidationError("an event needs an id")
        if self._window and len(events) == 1 and (target := events[0].actions.rewind_before_invocation_id):
            # ADK has worked out the earlier state from the window alone. The server has the whole history.
            rewound = await self.client.sessions.rewind_session(
                app=session.app_name,
                user=session.user_id,
                session=session.id,
                before_invocation=target,
                expected_revision=expected,
                request_id=events[0].id,
                encoding=ENCODING,
            )
            return rewound.session.revision
        request = pb.AppendEventsRequest(
            app=session.app_name,
            user=session.user_id,
            session=session.id,
            encoding=ENCODING,
            expected_revision=expected,
        )
        for event in events:
            if self._category:
                event.custom_metadata = {"category": self._category} | (event.custom_metadata or {})
            request.events.add(adk_json=event_json(event))
        return (await self.client.sessions.append_events.send(request)).revision


def _state(state: pb.State) -> dict[str, Any]:
    return json.loads(state.json) if state.json else {}


def _session(stored: pb.Session, events: list[str]) -> Session:
    session = Session(
        id=stored.id, app_name=stored.app, user_id=stored.user, last_update_time=seconds(stored.update_time)
    )
    # Assigned afterwards, since the constructor would run ADK's validation hooks on every event.
    session.state = _state(stored.state)
    session.events = parse_events(events)
    session._storage_update_marker = stored.revision
    return session

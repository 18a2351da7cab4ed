"""Copies and checks sessions and shared state. A copy continues from whatever the target holds already."""

import json
from typing import Any

from google.adk.events import Event, EventActions
from google.adk.sessions import BaseSessionService, Session, State

from ctxstore import to_values
from ctxstore.adk import SessionService
from ctxstore.adk._adapter import ENCODING
from ctxstore.adk._encode import batches, event_json, values_json, without_temp
from ctxstore.migrate.compare import Report, matches, place_of

_SHARED = (State.APP_PREFIX, State.USER_PREFIX)
_CORRECTION = "ctxstore-migrate-"


def _plain(state: dict[str, Any]) -> dict[str, Any]:
    """State as it is once it has been stored."""
    stored: dict[str, Any] = json.loads(values_json(without_temp(state)))
    return stored


def _own(state: dict[str, Any]) -> dict[str, Any]:
    return _plain({key: value for key, value in state.items() if not key.startswith(_SHARED)})


def _copied(session: Session) -> list[Event]:
    return [event for event in session.events if not (event.partial or event.id.startswith(_CORRECTION))]


async def load(store: BaseSessionService, app: str, user: str, session: str) -> Session | None:
    return await store.get_session(app_name=app, user_id=user, session_id=session)


async def copy_session(source: Session, target: SessionService) -> None:
    app, user, events, state = source.app_name, source.user_id, _copied(source), _own(source.state)
    copy = await load(target, app, user, source.id)
    if copy is None:
        # ADK does not keep the initial state, but a key that no event wrote must be part of it.
        written = {key for event in events for key in event.actions.state_delta}
        initial = {key: value for key, value in state.items() if key not in written}
        copy = await target.create_session(app_name=app, user_id=user, session_id=source.id, state=initial)

    held = [event.id for event in _copied(copy)]
    if held != [event.id for event in events[: len(held)]]:
        return  # It is another conversation, or has gone on here. The check reports it.
    for batch in batches(events[len(held) :]):
        await target.client.sessions.append_events(app=app, user=user, session=copy.id, events=batch, encoding=ENCODING)

    # A store may hold state that its events do not lead to: ADK's databases write bytes differently in the two.
    replayed = _own(copy.state)
    for event in events[len(held) :]:
        replayed |= _own(event.actions.state_delta)
    if missed := {k: v for k, v in state.items() if k not in replayed or not matches(v, replayed[k], set())}:
        correction = Event(
            id=f"{_CORRECTION}{len(events)}",
            author="user",
            timestamp=events[-1].timestamp if events else source.last_update_time,
            actions=EventActions(state_delta=missed),
        )
        await target.append_event(Session(app_name=app, user_id=user, id=copy.id), correction)


def app_state(session: Session) -> dict[str, Any]:
    return {key: value for key, value in session.state.items() if key.startswith(State.APP_PREFIX)}


async def set_shared(target: SessionService, app: str, user: str, state: dict[str, Any]) -> None:
    if state:
        await target.client.sessions.update_state(app=app, user=user, set=to_values(_plain(state)))


async def copy_user_state(source: BaseSessionService, target: SessionService, app: str, user: str) -> None:
    state = await source.get_user_state(app_name=app, user_id=user)
    await set_shared(target, app, user, {State.USER_PREFIX + key: value for key, value in state.items()})


async def check_user_state(
    source: BaseSessionService, target: SessionService, app: str, user: str, report: Report
) -> None:
    state, copy = [await store.get_user_state(app_name=app, user_id=user) for store in (source, target)]
    report.compare(f"{place_of(app, user)}, state", json.loads(values_json(state)), copy)
    report.checked.update(users=1)


async def check_session(source: Session, target: SessionService, report: Report) -> None:
    place = place_of(source.app_name, source.user_id, source.id)
    copy = await load(target, source.app_name, source.user_id, source.id)
    if copy is None:
        report.problems.append(f"{place}: is missing")
        return
    report.compare(f"{place}, state", _plain(source.state), copy.state)
    events, copies = _copied(source), _copied(copy)
    if [event.id for event in events] != [event.id for event in copies]:
        report.problems.append(f"{place}: has other events than the source ({len(copies)} against {len(events)})")
        return
    for event, twin in zip(events, copies, strict=True):
        report.compare(f"{place}, event {event.id!r}", json.loads(event_json(event)), json.loads(event_json(twin)))
    report.checked.update(sessions=1, events=len(events))

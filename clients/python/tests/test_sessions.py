import asyncio
import datetime
import gc
import math
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.input_validation_error import InputValidationError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event
from google.adk.sessions import BufferedSessionService, Session
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai import types
from pydantic import BaseModel
from scripted import CARD, create, load, said, texts

from ctxstore.adk import SessionService
from ctxstore.adk._encode import event_json


async def test_failures_have_adks_own_types(sessions, other_worker, app):
    session = await create(sessions, app)
    with pytest.raises(AlreadyExistsError):
        await create(sessions, app)
    with pytest.raises(InputValidationError, match="NUL"):
        await create(sessions, app, "a\0b")
    with pytest.raises(SessionNotFoundError):
        await sessions.append_event(Session(app_name=app, user_id="ada", id="none"), said("hi"))

    await other_worker.append_event(await load(other_worker, app), said("first", id="e"))
    with pytest.raises(StaleSessionError):
        await sessions.append_event(session, said("late", {"a": 1, "temp:b": 2}))
    assert (session.events, session.state) == ([], {})
    with pytest.raises(AlreadyExistsError):
        await sessions.append_event(await load(sessions, app), said("another", id="e"))


async def test_a_repeated_append_applies_once(sessions, app):
    session, first = await create(sessions, app), said("one", {"n": 1})
    for event in (first, said("two", {"n": 2}), first):
        await sessions.append_event(session, event)
    assert texts(session.events) == ["one", "two"]
    assert session == await load(sessions, app)


async def test_a_batch_is_all_or_nothing(sessions, app):
    session = await create(sessions, app)
    await sessions.append_events(session, [said("one", id="1"), said("chunk", partial=True)])
    with pytest.raises(AlreadyExistsError):
        await sessions.append_events(session, [said("two", {"a": 1}), said("not one", id="1")])
    assert texts(session.events) == ["one"]
    assert session == await load(sessions, app)


async def test_adks_write_buffer_works_on_top(sessions, app):
    async with BufferedSessionService(sessions) as buffered:
        session = await create(buffered, app)
        for n in range(120):
            await buffered.append_event(session, said(str(n), {"n": n}))
    assert (await load(sessions, app)).events == session.events


async def test_tasks_may_share_a_session_object(sessions, app):
    session = await create(sessions, app)
    await asyncio.gather(*(sessions.append_event(session, said(str(n), {f"k{n}": n})) for n in range(20)))
    assert len(session.events) == 20
    assert session == await load(sessions, app)


async def test_a_session_that_went_through_json_can_be_appended_to(sessions, app):
    session = Session.model_validate_json((await create(sessions, app)).model_dump_json())
    await sessions.append_event(session, said("hi"))
    assert session == await load(sessions, app)


def test_temp_values_are_never_sent():
    event = said("hi", {"temp:token": "secret", "kept": 1})
    assert "secret" not in event_json(event)
    assert event.actions.state_delta["temp:token"] == "secret"


class Seat(BaseModel):
    row: int
    note: str | None = None


ODD_VALUES = {
    "nan": ([math.nan, math.inf], [None, None]),
    "surrogate": ({"k": "a\ud800"}, {"k": "a\ud800"}),
    "nul": ("a\0b", "a\0b"),
    "numbers": ([2**70, 1.0, 1, 0.1 + 0.2], [2**70, 1.0, 1, 0.1 + 0.2]),
    "order": ({"z": 1, "a": None}, {"z": 1, "a": None}),
    "text bytes": (b"abc", "abc"),
    "binary": (b"\xff", "/w=="),
    "date": (datetime.date(2027, 1, 2), "2027-01-02"),
    "model": (Seat(row=3), {"row": 3, "note": None}),
    "function": (len, "<built-in function len>"),
}


@pytest.mark.parametrize("keys", [*([key] for key in ODD_VALUES), list(ODD_VALUES)], ids=[*ODD_VALUES, "all"])
async def test_odd_values_come_back_the_same_by_every_route(sessions, app, keys):
    given, expected = ({key: ODD_VALUES[key][side] for key in sorted(keys)} for side in (0, 1))
    created = await create(sessions, app, "created", state=given)
    await sessions.append_event(await create(sessions, app), said("a\udfffb\0", dict(given)))
    loaded = await load(sessions, app)
    for state in (created.state, loaded.state, loaded.events[0].actions.state_delta):
        assert repr(dict(sorted(state.items()))) == repr(expected)
    assert texts(loaded.events) == ["a\udfffb\0"]


async def test_a_history_may_be_larger_than_a_message(sessions, other_worker, app):
    session = await create(sessions, app)
    for size in (5 << 20, 2 << 20, 10, 2 << 20):
        image = types.Part.from_bytes(data=os.urandom(size), mime_type="image/png")
        await sessions.append_event(session, Event(author="user", content=types.Content(parts=[image])))
    assert await load(other_worker, app) == session
    recent = await load(other_worker, app, config=GetSessionConfig(num_recent_events=3))
    assert recent.events == session.events[1:]


async def test_every_load_gives_the_redacted_form(sessions, other_worker, app):
    session, event = await create(sessions, app), said(f"my card is {CARD}")
    await load(sessions, app)
    await sessions.append_event(session, event)
    await sessions.append_event(session, event)
    for service in (sessions, sessions, other_worker):
        assert texts((await load(service, app)).events) == ["my card is [REDACTED:payment_card]"]


async def test_a_listing_goes_past_one_page(sessions, app):
    for start in range(0, 1010, 101):
        await asyncio.gather(*(create(sessions, app, str(n)) for n in range(start, start + 101)))
    listed = (await sessions.list_sessions(app_name=app)).sessions
    assert sorted(int(session.id) for session in listed) == list(range(1010))
    assert (await sessions.list_sessions(app_name=app, user_id="")).sessions == []


def test_one_service_serves_many_loops_and_threads(server, app, caplog):
    service = SessionService(server.uri)

    def converse(name):
        asyncio.run(create(service, app, name))
        for n in range(15):
            asyncio.run(service.append_event(asyncio.run(load(service, app, name)), said(str(n))))
        return texts(asyncio.run(load(service, app, name)).events)

    converse("warm")
    files = len(os.listdir("/dev/fd"))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(converse, "abcd")) == [[str(n) for n in range(15)]] * 4
    gc.collect()
    assert len(os.listdir("/dev/fd")) < files + 10, "channels of closed loops stay open"
    assert not caplog.records


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("http://host", "ctxstore://host:port"),
        ("ctxstore://user:password@host", "ctxstore://host:port"),
        ("ctxstore://host?colour=red", "unknown options in the URI: colour"),
        ("ctxstore://host?cascade=maybe", "cascade"),
        ("ctxstore://host?window=turns:3", "window"),
        ("ctxstore://host?timeout=0", "timeout"),
        ("ctxstore://host?ttl=nan", "ttl"),
    ],
)
def test_a_bad_uri_is_refused_with_its_cause(uri, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        SessionService(uri)
    assert "password" not in str(refusal.value)

"""A load fetches only what is new, and nobody can tell."""

import json

import pytest
from google.adk.auth import AuthConfig
from google.adk.events import Event, EventActions
from google.adk.tools.tool_confirmation import ToolConfirmation
from google.genai import types
from pydantic import BaseModel
from scripted import create, load, said, texts
from server import ROOT

from ctxstore.adk import SessionService
from ctxstore.adk._adapter import ENCODING
from ctxstore.adk._decode import parse_event
from ctxstore.adk._encode import event_json


def rich_events():
    call = types.FunctionCall(id="c", name="search", args={"near": {"city": ["Oslo"]}})
    result = types.FunctionResponse(id="c", name="search", response={"hotels": [{"price": 1}]}, scheduling="SILENT")
    parts = [
        types.Part(text="hm", thought=True, thought_signature=b"\xfb\xff"),
        types.Part(function_call=call),
        types.Part(function_response=result),
        types.Part.from_bytes(data=b"\xfb\xff\0", mime_type="image/png"),
        types.Part.from_executable_code(code="1", language=types.Language.PYTHON),
    ]
    auth = AuthConfig.model_validate({"auth_scheme": {"type": "apiKey", "in": "header", "name": "key"}})
    actions = EventActions(
        state_delta={"list": [{"a": []}], "user:tags": ["x"]},
        artifact_delta={"a.txt": 0},
        requested_tool_confirmations={"c": ToolConfirmation(hint="sure?", payload={"n": [1]})},
        route=["a", 1],
    )
    usage = types.GenerateContentResponseUsageMetadata(total_token_count=3)
    return [
        Event(content=types.Content(parts=parts), actions=actions, long_running_tool_ids={"c"}, output={"o": []}),
        Event(finish_reason="STOP", usage_metadata=usage, avg_logprobs=-1, long_running_tool_ids=set(), timestamp=5),
        Event(actions=EventActions(requested_auth_configs={"c": auth}), custom_metadata={}),
        said("plain"),
    ]


def mutable_parts(value):
    if isinstance(value, BaseModel):
        yield from (value, value.__dict__, value.model_fields_set)
        value = value.__dict__
    elif isinstance(value, dict | list | set):
        yield value
    else:
        return
    for inner in value.values() if isinstance(value, dict) else value:
        yield from mutable_parts(inner)


def shape(event):
    """Unlike equality, it tells 1 from 1.0, and sees which fields are set."""
    return event, repr(event), event.model_dump(exclude_unset=True, exclude_none=True)


def stored_forms():
    yield json.dumps(json.loads((ROOT / "crates/event/src/tests/python.json").read_text()))
    yield '{"id": "bare", "timestamp": 5}'
    for event in rich_events():
        yield from (event_json(event), event.model_dump_json(), event.model_dump_json(by_alias=True))


@pytest.mark.parametrize("text", list(stored_forms()), ids=lambda _: "")
def test_parsing_gives_what_adks_validation_gives(text):
    assert shape(parse_event(text)) == shape(Event.model_validate_json(text, extra="ignore"))


def test_fields_of_a_newer_adk_are_passed_over():
    event = said("hi")
    data = json.loads(event_json(event))
    data["new"] = data["actions"]["new"] = data["content"]["parts"][0]["new"] = 1
    assert parse_event(json.dumps(data)) == event


async def test_loads_share_nothing_that_can_be_edited(sessions, app):
    live = await create(sessions, app)
    await sessions.append_events(live, rich_events())
    loads = [live, *[await load(sessions, app) for _ in range(3)]]
    assert all(session == live for session in loads)
    parts = [id(part) for session in loads for part in {id(p): p for p in mutable_parts(session)}.values()]
    assert len(parts) == len(set(parts))

    for part in [part for session in loads[:3] for part in mutable_parts(session)]:
        if not isinstance(part, BaseModel):
            part.clear()
    assert await load(sessions, app) == loads[3]


async def test_another_workers_changes_always_show(sessions, other_worker, client, app):
    async def seen():
        return texts((await load(sessions, app)).events)

    theirs = await create(other_worker, app)
    await other_worker.append_event(theirs, said("one", id="1"))
    assert await seen() == ["one"]
    await other_worker.append_event(theirs, said("two"))
    assert await seen() == ["one", "two"]

    replacement = {"adk_json": event_json(said("uno", id="1"))}
    await client.sessions.append_event(
        app=app, user="ada", session="s", event=replacement, encoding=ENCODING, replace=True
    )
    assert await seen() == ["uno", "two"]
    await create(other_worker, app, "other", state={"user:name": "Ada"})
    assert (await load(sessions, app)).state == {"user:name": "Ada"}

    await other_worker.delete_session(app_name=app, user_id="ada", session_id="s")
    await other_worker.append_events(await create(other_worker, app), [said("a"), said("b"), said("c")])
    assert await seen() == ["a", "b", "c"]
    await other_worker.delete_session(app_name=app, user_id="ada", session_id="s")
    assert await load(sessions, app) is None
    assert sessions._histories.size == 0


async def test_a_load_fetches_only_new_events(sessions, app, monkeypatch):
    fetched, send = [], sessions.client.sessions.get_session.send

    async def counting(request):
        fetched.append(len((reply := await send(request)).events))
        return reply

    monkeypatch.setattr(sessions.client.sessions.get_session, "send", counting)
    await sessions.append_events(await create(sessions, app), [said(str(n)) for n in range(50)])
    await sessions.append_event(await load(sessions, app), said("new"))
    assert [len((await load(sessions, app)).events) for _ in range(2)] == [51, 51]
    assert fetched == [50, 1, 0]


async def test_the_cache_keeps_to_its_size(server, app):
    async with SessionService(f"{server.uri}?cache_bytes=50000") as service:
        for n, size in enumerate([20_000, 20_000, 20_000, 80_000]):
            await service.append_event(await create(service, app, str(n)), said("x" * size))
            assert texts((await load(service, app, str(n))).events) == ["x" * size]
            assert 20_000 < service._histories.size <= 50_000

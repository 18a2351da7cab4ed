"""Seeded random operations give the same answers as ADK's in-memory services. docs/adk.md lists the exceptions."""

import copy
import random
from datetime import datetime

import pytest
from google.adk.artifacts import InMemoryArtifactService
from google.adk.events import Event, EventActions
from google.adk.memory import InMemoryMemoryService
from google.adk.sessions import InMemorySessionService, Session
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai import types

seeds = pytest.mark.parametrize("seed", range(6))
STEPS = 150
USERS = ["ada", "Ada", "a_b"]
VALUES = [None, True, 0, 1, 1.0, -2.5, 2**70, "", "text", "東京\0", [], [1, [None]], {"z": 1, "a": {"b_c": []}}]
KEYS = ["a", "b", "camelKey", "user:a", "user:b", "app:a", "temp:a", "other:a"]


async def both(stores, operation, view=lambda result: result):
    """Runs one operation on ADK's store and on ours, and returns ADK's answer."""
    outcomes = []
    for store in stores:
        try:
            outcomes.append(view(await operation(store)))
        except Exception as error:
            outcomes.append(type(error))
    # As text, which tells 1 from 1.0 and True.
    assert repr(outcomes[1]) == repr(outcomes[0])
    return outcomes[0]


def some_state(rng):
    return {key: copy.deepcopy(rng.choice(VALUES)) for key in rng.sample(KEYS, rng.randint(0, 3))}


def some_event(rng, step):
    parts = [
        types.Part(text=f"text {step}", thought=rng.choice([None, True])),
        types.Part(function_call=types.FunctionCall(id=f"c{step}", name="f", args=some_state(rng))),
        types.Part(function_response=types.FunctionResponse(id=f"c{step}", name="f", response=some_state(rng))),
        types.Part.from_bytes(data=rng.randbytes(5), mime_type="image/png"),
    ]
    return Event(
        id=f"e{step}",
        invocation_id=f"i{step // 5}",
        author=rng.choice(["user", "agent"]),
        timestamp=rng.choice([1, 2, 3, 3.5, 1_700_000_000.1234567, 4e9]),
        partial=rng.choice([None, None, None, False, True]),
        branch=rng.choice([None, "a.b"]),
        content=rng.choice([None, types.Content(role="model", parts=rng.sample(parts, rng.randint(1, 3)))]),
        actions=EventActions(state_delta=some_state(rng)),
    )


def session_view(session):
    if session is None:
        return None
    events = [event.model_dump() for event in session.events]
    # Until its first event, a session's time is each store's own clock.
    time = round(session.last_update_time, 6) if session.events else None
    return session.user_id, session.id, sorted(session.state.items()), events, time


def listing_view(found):
    return [session_view(session) for session in found.sessions]


@seeds
async def test_sessions(sessions, app, seed):
    rng, stores = random.Random(seed), (InMemorySessionService(), sessions)

    async def step(number):
        user, name = rng.choice(USERS[:2]), rng.choice(["s", "S", " s ", "t/1"])
        owner = {"app_name": app, "user_id": user}
        key = owner | {"session_id": name}
        state, events = some_state(rng), [some_event(rng, 3 * number + n) for n in range(rng.randint(1, 3))]
        config = GetSessionConfig(
            num_recent_events=rng.choice([None, 0, 1, 3]), after_timestamp=rng.choice([None, 0, 3, events[0].timestamp])
        )

        async def append(store, repeat=False, batch=False):
            session = await store.get_session(**key) or Session(**owner, id="absent")
            if batch:
                await store.append_events(session, copy.deepcopy(events))
            for event in session.events[:1] if repeat else () if batch else events:
                await store.append_event(session, event.model_copy(deep=True))
            return session

        match rng.choices(["create", "append", "get", "list", "state", "delete"], [3, 8, 4, 2, 1, 1])[0]:
            case "create":
                await both(stores, lambda s: s.create_session(**key, state=copy.deepcopy(state)), session_view)
            case "append":
                how = rng.choice([{}, {}, {"batch": True}, {"repeat": True}])
                await both(stores, lambda s: append(s, **how), session_view)
                return await both(stores, lambda s: s.get_session(**key), session_view)
            case "get":
                await both(stores, lambda s: s.get_session(**key, config=config), session_view)
            case "list":
                whose = rng.choice([None, user])
                await both(stores, lambda s: s.list_sessions(app_name=app, user_id=whose), listing_view)
            case "state":
                await both(stores, lambda s: s.get_user_state(**owner), lambda found: sorted(found.items()))
            case "delete":
                await both(stores, lambda s: s.delete_session(**key))

    stored = [await step(number) for number in range(STEPS)]
    assert any(session and len(session[3]) > 5 for session in stored)


def some_part(rng, app, user, session):
    owner = rng.choice([user, user, "stranger"])
    target = rng.choice([f"sessions/{session or 's'}/artifacts/a", "artifacts/user:a", "sessions/t/artifacts/a"])
    reference = f"artifact://apps/{app}/users/{owner}/{target}/versions/{rng.randint(0, 2)}"
    return rng.choice(
        [
            types.Part(text=rng.choice(["", "text", "東京\0", "a\ud800"])),
            types.Part(inline_data=types.Blob(data=rng.randbytes(9), mime_type="image/png", display_name="Photo")),
            types.Part(inline_data=types.Blob(data=b"", mime_type=rng.choice([None, "application/octet-stream"]))),
            types.Part(file_data=types.FileData(file_uri="gs://bucket/file", mime_type="application/pdf")),
            types.Part(file_data=types.FileData(file_uri=reference)),
            {"inlineData": {"mimeType": "text/csv", "data": "YSxi"}},
            types.Part(),
        ]
    )


def version_view(record):
    return record and (record.version, record.mime_type, record.custom_metadata, record.canonical_uri.split("://")[1])


@seeds
async def test_artifacts(artifacts, app, seed):
    rng, stores = random.Random(seed), (InMemoryArtifactService(), artifacts)

    async def step():
        user, session = rng.choice(USERS[:1] * 3 + USERS), rng.choice(["s", "s", "t", None])
        scope = {"app_name": app, "user_id": user, "session_id": session}
        file = scope | {"filename": rng.choice(["a", "a", "user:a", "a/versions/0", "É.txt"])}
        version = rng.choice([None, None, 0, 1, 5, -1])
        match rng.choices(["save", "load", "record", "list", "delete"], [8, 6, 2, 3, 1])[0]:
            case "save":
                part, metadata = some_part(rng, app, user, session), rng.choice([None, some_state(rng)])
                return await both(stores, lambda s: s.save_artifact(**file, artifact=part, custom_metadata=metadata))
            case "load":
                await both(stores, lambda s: s.load_artifact(**file, version=version))
            case "record":
                await both(stores, lambda s: s.get_artifact_version(**file, version=version), version_view)
            case "list":
                await both(stores, lambda s: s.list_artifact_keys(**scope))
                await both(stores, lambda s: s.list_versions(**file))
                await both(stores, lambda s: s.list_artifact_versions(**file), lambda f: [*map(version_view, f)])
            case "delete":
                await both(stores, lambda s: s.delete_artifact(**file))

    assert 2 in [await step() for _ in range(STEPS)]


def memory_view(found):
    """Ranking is meant to differ, so the order does not count."""
    return sorted(
        (
            each.id,
            each.author,
            each.content.role,
            each.content.parts[0].text,
            datetime.fromisoformat(each.timestamp).timestamp(),
        )
        for each in found.memories
    )


@seeds
async def test_memory(memory, app, seed):
    rng, stores = random.Random(seed), (InMemoryMemoryService(), memory)
    logs = {(user, name): [] for user in USERS[:2] for name in "st"}
    # Each is said too seldom to fill a page of results.
    words = [f"{a}{b}" for a in ("zor", "quil", "vex", "blan", "murk") for b in ("bat", "dok", "fum", "gip", "lox")]

    async def step(number):
        user, name = rng.choice(list(logs))
        owner, log = {"app_name": app, "user_id": user}, logs[user, name]
        match rng.choices(["say", "rewind", "ingest", "search", "delete"], [8, 1, 4, 8, 1])[0]:
            case "say":
                parts = [types.Part(text=f"{rng.choice(words).title()}!")]
                parts += rng.choice([[], [types.Part(text=rng.choice(words), thought=True)]])
                author, role = rng.choice([("user", "user"), ("agent", "model")])
                content = types.Content(role=role, parts=parts)
                log.append(Event(invocation_id=f"i{number}", author=author, content=content, timestamp=1e9 + number))
                if rng.random() < 0.5:
                    await both(stores, lambda s: s.add_events_to_memory(**owner, session_id=name, events=log))
            case "rewind" if log:
                actions = EventActions(rewind_before_invocation_id=rng.choice(log[-3:]).invocation_id)
                if not any(event.actions.rewind_before_invocation_id for event in log[-5:]):
                    log.append(Event(invocation_id=f"i{number}", author="user", actions=actions))
            case "ingest":
                await both(stores, lambda s: s.add_session_to_memory(Session(**owner, id=name, events=log)))
            case "search":
                query = " ".join(rng.sample(words, 2)).upper()
                return await both(stores, lambda s: s.search_memory(**owner, query=query), memory_view)
            case "delete" if log:
                chosen = rng.choice(log).id
                await both(stores, lambda s: s.delete_memory(**owner, memory_id=chosen))

    assert any([await step(number) for number in range(STEPS)])

"""What the memory and artifact services do beyond ADK's in-memory ones."""

import inspect
import os
import time

import pytest
from google.adk.errors.input_validation_error import InputValidationError
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions import Session
from google.genai import types
from scripted import CARD, create, said, texts
from server import soon

from ctxstore.adk import ArtifactService, MemoryService, SessionService


@pytest.mark.parametrize("service", [SessionService, MemoryService, ArtifactService])
def test_every_method_of_adks_base_class_is_implemented(service):
    base = next(each for each in service.__bases__ if each.__module__.startswith("google.adk"))
    # Nothing is buffered, so there is nothing to flush.
    inherited = {"flush", "flush_session"}
    for name, method in inspect.getmembers(base, inspect.iscoroutinefunction):
        ours = getattr(service, name)
        assert (ours is method) == (name in inherited), name
        assert list(inspect.signature(ours).parameters) == list(inspect.signature(method).parameters), name


def fact(text, **fields):
    return MemoryEntry(content=types.Content(role="user", parts=[types.Part(text=text)]), **fields)


async def search(memory, app, query):
    return (await memory.search_memory(app_name=app, user_id="ada", query=query)).memories


@pytest.mark.parametrize("when", ["2026-03-01T10:00:00+00:00", "last spring"])
async def test_a_fact_comes_back_as_it_was_added_until_it_is_deleted(memory, app, when):
    entry = fact("Likes tea \0\ud800", id="tea", author="ada", timestamp=when, custom_metadata={"n": [2**70, 1.0]})
    await memory.add_memory(app_name=app, user_id="ada", memories=[entry])
    assert await search(memory, app, "tea \ud800") == [entry]
    await memory.delete_memory(app_name=app, user_id="ada", memory_id="tea")
    assert await search(memory, app, "tea") == []


async def test_a_fact_needs_text(memory, app):
    with pytest.raises(InputValidationError, match="text"):
        await memory.add_memory(app_name=app, user_id="ada", memories=[fact("")])


async def test_the_uri_sets_a_default_category_and_a_limit(server, client, app):
    async with MemoryService(f"{server.uri}?category=drinks&limit=2") as memory:
        await memory.add_memory(app_name=app, user_id="ada", memories=[fact("green tea"), fact("black tea")])
        await memory.add_events_to_memory(
            app_name=app, user_id="ada", events=[said("tea cake")], custom_metadata={"category": "food"}
        )
        assert len(await search(memory, app, "tea")) == 2
    listed = await client.memories.list_memories(app=app, user="ada")
    assert [each.category for each in listed.memories] == ["drinks", "drinks", "food"]


async def test_the_uri_sets_a_lifetime_and_a_category_in_every_service(server, client, app):
    uri, owner = f"{server.uri}?ttl=3600&category=trip", {"app": app, "user": "ada"}
    async with SessionService(uri) as sessions, MemoryService(uri) as memory, ArtifactService(uri) as artifacts:
        session = await create(sessions, app)
        await sessions.append_events(session, [said("hi"), said("ho", custom_metadata={"category": "own"})])
        await memory.add_session_to_memory(session)
        await memory.add_memory(app_name=app, user_id="ada", memories=[fact("tea")])
        await artifacts.save_artifact(app_name=app, user_id="ada", filename="user:a", artifact=types.Part(text="a"))
    stored = await client.sessions.get_session(**owner, session="s")
    assert [event.metadata["category"].text for event in stored.events] == ["trip", "own"]
    file = await client.artifacts.get_artifact_version(**owner, name="user:a")
    for each in (stored.session, file, *(await client.memories.list_memories(**owner)).memories):
        assert each.expire_time.seconds == pytest.approx(time.time() + 3600, abs=600)


async def test_a_session_larger_than_a_message_is_remembered_and_redacted(memory, app):
    events = [said(f"photo {n}") for n in range(3)] + [said(f"my card is {CARD}")]
    for event in events[:3]:
        event.content.parts.append(types.Part.from_bytes(data=os.urandom(2 << 20), mime_type="image/png"))
    await memory.add_session_to_memory(Session(app_name=app, user_id="ada", id="s", events=events))
    assert sorted(texts(await search(memory, app, "photo"))) == ["photo 0", "photo 1", "photo 2"]
    assert texts(await search(memory, app, "card")) == ["my card is [REDACTED:payment_card]"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: types.Part.from_bytes(data=os.urandom(3 << 20), mime_type="video/mp4"),
        lambda: types.Part.from_bytes(data=os.urandom(70 << 20), mime_type="video/mp4"),
        lambda: types.Part(text="東京" * (1 << 20)),
        lambda: types.Part(text="\ud800" * (1 << 20)),
    ],
    ids=["the most for one message", "past the server's limit for a message", "text", "lone surrogates"],
)
async def test_an_artifact_may_be_larger_than_a_message(artifacts, app, make):
    file, part = {"app_name": app, "user_id": "ada", "session_id": "s", "filename": "big"}, make()
    assert await artifacts.save_artifact(**file, artifact=part) == 0
    same = await artifacts.load_artifact(**file) == part
    assert same


async def test_ids_that_look_like_paths_are_plain_text(artifacts, app):
    file = {"app_name": app, "user_id": "../ada", "session_id": "/s", "filename": "../a"}
    await artifacts.save_artifact(**file, artifact=types.Part(text="a"))
    assert await artifacts.load_artifact(**file) == types.Part(text="a")
    assert await artifacts.load_artifact(**file | {"user_id": "ada"}) is None


async def test_cascade_deletes_a_sessions_files(server, artifacts, app):
    scope = {"app_name": app, "user_id": "ada", "session_id": "s"}
    async with SessionService(f"{server.uri}?cascade=true") as sessions:
        await create(sessions, app)
        for name in ("draft", "user:kept"):
            await artifacts.save_artifact(**scope, filename=name, artifact=types.Part(text="x"))
        await sessions.delete_session(**scope)

    async def only_the_users_is_left():
        return await artifacts.list_artifact_keys(**scope) == ["user:kept"]

    await soon(only_the_users_is_left)

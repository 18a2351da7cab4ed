"""Times each method of the ADK services, and the migration, at a usual size and at ten times that.

It uses the server at CTXSTORE_URI, and leaves its data there under the app "bench". CPU is this process's alone.
"""

import argparse
import asyncio
import contextlib
import io
import random
import statistics
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

from google.adk.events import Event
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions import InMemorySessionService
from google.genai import types

from ctxstore.adk import ArtifactService, MemoryService, SessionService, Window
from ctxstore.migrate.run import Migration
from ctxstore.migrate.source import no_owners

Steps = dict[str, Callable[[], Awaitable[object]]]

sessions, memory, artifacts = SessionService(), MemoryService(), ArtifactService()


def text(words: int) -> str:
    return " ".join("".join(random.choices("aeioubdklmnrst", k=6)) for _ in range(words))


async def steps(scale: int) -> Steps:
    """For a new user. They run in order, and later ones read what earlier ones wrote."""
    user: dict[str, Any] = {"app_name": "bench", "user_id": str(uuid.uuid4())}
    key: dict[str, Any] = user | {"session_id": "s"}
    file: dict[str, Any] = key | {"filename": "file"}
    events = [
        Event(author="user", invocation_id=str(n // 4), content=types.UserContent(text(50))) for n in range(100 * scale)
    ]
    state = {f"user:{n}": text(10) for n in range(100 * scale)}
    facts = [MemoryEntry(content=types.UserContent(text(10))) for _ in range(10 * scale)]
    long = Event(author="user", content=types.UserContent(text(15_000 * scale)))
    blob = types.Part.from_bytes(data=random.randbytes(scale << 20), mime_type="video/mp4")
    session, other = await sessions.create_session(**key), await sessions.create_session(**user)

    source, owners, mover = InMemorySessionService(), no_owners(), f"moved-{user['user_id']}"
    await source.append_events(await source.create_session(app_name="bench", user_id=mover), events)
    owners["bench"][mover] = set()

    async def repeat(call: Callable[[int], Awaitable[object]]) -> None:
        for n in range(10 * scale):
            await call(n)

    async def migrate() -> None:
        with contextlib.redirect_stderr(io.StringIO()):
            report = await Migration(source, None, sessions, artifacts).run(owners, no_owners())
        assert report.checked["events"] == len(events)

    small = types.Part(text=text(100))
    return {
        "append_events, 100": lambda: sessions.append_events(session, events),
        "append_event, 100 kB": lambda: sessions.append_event(other, long),
        "get_session, 100 events": lambda: sessions.get_session(**key),
        "the same, cached": lambda: sessions.get_session(**key),
        "the same, a window of 5 turns": lambda: sessions.get_session(**key, config=Window(last_turns=5)),
        "create_session, 10 times": lambda: repeat(lambda _: sessions.create_session(**user)),
        "list_sessions, 10": lambda: sessions.list_sessions(**user),
        "create_session, 100 keys": lambda: sessions.create_session(**user, state=state),
        "get_user_state, 100 keys": lambda: sessions.get_user_state(**user),
        "add_session_to_memory, 100 events": lambda: memory.add_session_to_memory(session),
        "the same, with none new": lambda: memory.add_session_to_memory(session),
        "add_memory, 10": lambda: memory.add_memory(**user, memories=facts),
        "search_memory, first, among 110": lambda: memory.search_memory(**user, query=text(8)),
        "the same, again": lambda: memory.search_memory(**user, query=text(8)),
        "delete_memory, among 110": lambda: memory.delete_memory(**user, memory_id=events[0].id),
        "save_artifact, 10 names": lambda: repeat(
            lambda n: artifacts.save_artifact(**key, filename=str(n), artifact=small)
        ),
        "list_artifact_keys, 10": lambda: artifacts.list_artifact_keys(**key),
        "save_artifact, 10 versions": lambda: repeat(lambda _: artifacts.save_artifact(**file, artifact=small)),
        "list_versions, 10": lambda: artifacts.list_versions(**file),
        "list_artifact_versions, 10": lambda: artifacts.list_artifact_versions(**file),
        "get_artifact_version, among 10": lambda: artifacts.get_artifact_version(**file),
        "save_artifact, 1 MiB": lambda: artifacts.save_artifact(**file, artifact=blob),
        "load_artifact, 1 MiB": lambda: artifacts.load_artifact(**file),
        "delete_artifact, 10 versions": lambda: artifacts.delete_artifact(**file),
        "delete_session, 100 events": lambda: sessions.delete_session(**key),
        "migrate and verify, 100 events": migrate,
    }


async def main(rounds: int) -> None:
    times: dict[str, dict[tuple[str, int], list[float]]] = {}
    for scale in (1, 10) * rounds:
        for name, step in (await steps(scale)).items():
            wall, cpu = time.perf_counter(), time.process_time()
            await step()
            for clock, took in (("wall", time.perf_counter() - wall), ("cpu", time.process_time() - cpu)):
                times.setdefault(name, {}).setdefault((clock, scale), []).append(1000 * took)
    print("| Median ms | Time | At 10 times | Client CPU | At 10 times |\n|---|--:|--:|--:|--:|")
    for name, row in times.items():
        medians = (statistics.median(row[clock, scale]) for clock in ("wall", "cpu") for scale in (1, 10))
        print(f"| {name} | {' | '.join(f'{ms:.2f}' for ms in medians)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    asyncio.run(main(parser.parse_args().rounds))

"""`ctxstore-migrate`, run as a command on stores that ADK wrote."""

import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import asyncpg
import pytest
from google.adk.agents import LlmAgent
from google.adk.artifacts import FileArtifactService
from google.adk.runners import Runner
from google.adk.sessions import DatabaseSessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types
from scripted import CARD, Model, create, load, runner_for, said, texts, turn
from server import environment, run, soon

from ctxstore.migrate.compare import matches

MIGRATE = Path(sys.executable).with_name("ctxstore-migrate")


def migrate(server, *arguments):
    return run(MIGRATE, "--to", server.uri, *arguments, check=False)


@pytest.fixture(params=["sqlite", "postgresql"])
async def source(request, tmp_path, server, app):
    if request.param == "sqlite":
        yield tmp_path / "my sessions.db", SqliteSessionService(str(tmp_path / "my sessions.db"))
    else:
        # Another database in the test server's own cluster.
        socket = str(server.folder / "data/postgres")
        connection = await asyncpg.connect(host=socket, user="postgres")
        await connection.execute(f"CREATE DATABASE {app}")
        await connection.close()
        store = DatabaseSessionService(url := f"postgresql+asyncpg://postgres@/{app}?host={socket}")
        yield url, store
        await store.close()


async def test_a_store_is_copied_and_its_conversations_go_on(server, sessions, artifacts, app, source, tmp_path):
    (uri, old), files = source, FileArtifactService(tmp_path / "files")
    await create(old, app, state={"initial": 1.0, "app:open": True, "user:name": "A"})
    runner = Runner(app_name=app, agent=LlmAgent(name="agent", model=Model()), session_service=old)
    await turn(runner, "one")
    undone = (await turn(runner, "two", state_delta={"two": 2}))[0].invocation_id
    await runner.rewind_async(user_id="ada", session_id="s", rewind_before_invocation_id=undone)
    await old.append_event(await load(old, app), said(f"card {CARD}", {"user:name": "B", "bytes": b"\xff"}))
    await old.append_event(await create(old, app, "later"), said("hi", {"user:name": "Ada"}))
    await old.create_session(app_name=app, user_id="bob", session_id="gone", state={"user:name": "Bob"})
    await old.delete_session(app_name=app, user_id="bob", session_id="gone")

    scope = {"app_name": app, "user_id": "ada"}
    photo = types.Part.from_bytes(data=bytes(5 << 20), mime_type="image/png")
    saves = [
        ("s", "plans/a.txt", types.Part(text="first")),
        ("s", "plans/a.txt", types.Part.from_bytes(data=b"", mime_type="application/octet-stream")),
        ("s", "plans/a.txt", types.Part(text="third")),
        ("s", "user:photo.png", photo),
        (None, "bare.txt", types.Part(text="bare")),
        ("deleted/long ago", "orphan.txt", types.Part(text="orphan")),
    ]
    for session, name, part in saves:
        await files.save_artifact(**scope, session_id=session, filename=name, artifact=part, custom_metadata={"n": 1})

    for _ in range(2):
        done = migrate(server, "--sessions", uri, "--artifacts", tmp_path / "files")
        assert done.returncode == 0, done.stdout + done.stderr
        redaction, summary = done.stdout.splitlines()
        assert redaction.startswith("redacted: ")
        assert redaction.endswith(": payment_card")
        assert "artifact versions: 6, artifacts: 4, events: 7, sessions: 2, users: 2" in summary
        assert "copying sessions: 2 of 2" in done.stderr
        assert "4111" not in done.stdout + done.stderr

    assert (await load(sessions, app)).state == (await load(old, app)).state
    assert await sessions.get_user_state(app_name=app, user_id="bob") == {"name": "Bob"}
    assert await artifacts.load_artifact(**scope, filename="user:photo.png") == photo
    plans = [
        await artifacts.load_artifact(**scope, session_id="s", filename="plans/a.txt", version=n) for n in range(3)
    ]
    assert plans == [types.Part(text="first"), None, types.Part(text="third")]
    model = Model()
    await turn(runner_for(server, app, LlmAgent(name="agent", model=model)), "three")
    assert model.prompt == ["one", "ok", "card [REDACTED:payment_card]", "three"]


async def test_a_killed_copy_is_finished_by_the_next(server, sessions, app, tmp_path):
    old, names = SqliteSessionService(str(tmp_path / "db")), [str(n) for n in range(60)]
    for name in names:
        await old.append_event(await create(old, app, name), said(name, {"n": name}))

    async def copied():
        return (await sessions.list_sessions(app_name=app)).sessions

    command = [MIGRATE, "--to", server.uri, "--sessions", tmp_path / "db"]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE) as process:
        assert process.stderr.readline().startswith(b"copying sessions: 1 of 60")
        process.send_signal(signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL
    await soon(copied)
    # The source has moved on meanwhile.
    await old.append_event(await load(old, app, "0"), said("more"))
    assert "equals the source (events: 61, sessions: 60" in migrate(server, "--sessions", tmp_path / "db").stdout
    copies = await asyncio.gather(*(load(sessions, app, name) for name in names))
    assert [texts(copy.events) for copy in copies] == [["0", "more"], *([name] for name in names[1:])]


async def test_a_difference_is_reported_and_nothing_is_overwritten(server, sessions, artifacts, app, tmp_path):
    stores = (SqliteSessionService(str(tmp_path / "db")), FileArtifactService(tmp_path / "files"))
    file = {"app_name": app, "user_id": "ada", "session_id": "s", "filename": "a"}
    for text, (store, files) in {"theirs": stores, "ours": (sessions, artifacts)}.items():
        await store.append_event(await create(store, app), said(text))
        await files.save_artifact(**file, artifact=types.Part(text=text))
    await create(stores[0], app, "x" * 600)
    await create(stores[0], app, "fine")
    await create(stores[0], f"{app}_other")

    done = migrate(server, "--sessions", f"sqlite:///{tmp_path}/db", "--artifacts", tmp_path / "files", "--app", app)
    assert done.returncode == 1
    assert "NOT equal" in done.stderr
    for problem in ("session 's': has other events", "artifact 'a', version 0: differs", "512 bytes"):
        assert problem in done.stdout
    assert texts((await load(sessions, app)).events) == ["ours"]
    assert await load(sessions, app, "fine")
    assert await load(sessions, f"{app}_other") is None


def test_a_mistyped_path_is_named_and_not_created(server, tmp_path):
    assert f"there is no store at {tmp_path}/typo" in migrate(server, "--sessions", tmp_path / "typo").stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("original", "copy", "same"),
    [
        ("a 123 b", "a [REDACTED:x] b", True),
        ("a 123 b", "a [REDACTED:x] c", False),
        ("a  b", "a [REDACTED:x] b", False),
        ({"a": [1]}, {"a": [1.0]}, False),
        ({"a": 1}, {"a": 1, "b": 2}, False),
    ],
)
def test_only_a_redaction_excuses_a_difference(original, copy, same):
    assert matches(original, copy, set()) == same

"""Calls every RPC with the plain client, checks the answers, and prints the names that went over the wire."""

import asyncio
import importlib.util
import uuid
from contextlib import aclosing

from ctxstore import Client, from_values, to_values
from ctxstore._connection import Connection
from ctxstore.admin.v1.admin_pb2 import ImportUserRequest
from ctxstore.artifact.v1.artifact_pb2 import UploadArtifactRequest

APP = f"app_{uuid.uuid4().hex}"
ADA = {"app": APP, "user": "ada"}
SESSION = ADA | {"session": "s"}


def said(text):
    return {"author": "user", "invocation": text, "parts": [{"text": text}]}


async def use_sessions(sessions):
    await sessions.create_session(**SESSION, state=to_values({"big": 2**70}))
    await sessions.append_event(**SESSION, event=said("one"))
    await sessions.append_events(**SESSION, events=[said("two"), said("three")])
    assert from_values((await sessions.get_session(**SESSION)).session.state.values) == {"big": 2**70}
    assert len([page async for page in sessions.list_events.pages(**SESSION, page_size=1)]) == 3
    assert (await sessions.update_session(**SESSION, title="Trip")).title == "Trip"
    await sessions.update_state(**ADA, set=to_values({"user:a": [1]}))
    assert from_values((await sessions.get_state(**ADA)).values) == {"user:a": [1]}
    async with aclosing(sessions.watch_session(**SESSION, after_sequence=2)) as replies:
        assert [event.sequence for event in (await anext(replies)).events] == [3]
    assert (await sessions.fork_session(**SESSION, new_session="f", before_invocation="two")).session.last_sequence == 1
    await sessions.rewind_session(**SESSION, before_invocation="three")
    assert (await sessions.update_compaction(**SESSION, compaction={"keep_recent_turns": 1})).keep_recent_turns == 1
    await sessions.compact_session(**SESSION, summary="so far", end_sequence=1)
    window = await sessions.get_window(**SESSION)
    assert [event.summary.text or event.parts[0].text for event in window.events] == ["so far", "two"]
    assert (await sessions.delete_session(**ADA, session="f")).deleted
    assert [session.id for session in (await sessions.list_sessions(**ADA)).sessions] == ["s"]


async def use_memories(memories):
    tea = ADA | {"id": "tea"}
    assert (await memories.ingest_session(**SESSION)).added
    assert (await memories.ingest_events(**ADA, session="x", events=[said("hello")])).added == 1
    await memories.add_memories(**ADA, memories=[{"id": "tea", "text": "likes tea"}])
    await memories.correct_memory(**tea, text="likes green tea")
    assert (await memories.search_memories(**ADA, query="green")).hits[0].memory.id == "tea"
    await memories.roll_back_memory(**tea, revision=1)
    assert (await memories.get_memory(**tea)).text == "likes tea"
    assert len((await memories.list_memory_revisions(**tea)).memories) == 3
    assert (await memories.delete_memory(**tea)).forgotten == 1
    assert (await memories.forget_memories(**ADA, filter={"sessions": ["x"]})).forgotten == 1
    assert [memory.text for memory in (await memories.list_memories(**ADA)).memories] == ["one", "two"]


async def use_artifacts(artifacts):
    file = SESSION | {"name": "a"}
    await artifacts.save_artifact(**file, text="first")
    await artifacts.upload_artifact([UploadArtifactRequest(save=file | {"data": b"second"}, last=True)])
    assert b"".join([reply.data async for reply in artifacts.download_artifact(**file)]) == b"second"
    await artifacts.restore_artifacts(**SESSION, point={"before": {"a": 0}})
    assert (await artifacts.load_artifact(**file)).text == "first"
    assert (await artifacts.get_artifact_version(**file)).version == 2
    assert len((await artifacts.list_artifact_versions(**file)).versions) == 3
    assert (await artifacts.copy_artifacts(**SESSION, target_session="copy")).versions == 3
    assert (await artifacts.delete_artifact(**file)).versions == 3
    assert len((await artifacts.list_artifacts(**ADA, all_sessions=True)).artifacts) == 1


async def use_admin(admin):
    bob = {"app": APP, "user": "bob"}
    items = [ImportUserRequest(item=item) async for item in admin.export_user(**ADA)]
    assert (await admin.import_user([ImportUserRequest(start=bob), *items, ImportUserRequest(end={})])).counts
    assert (await admin.get_usage(**bob)).ByteSize()
    await admin.list_jobs(**bob)
    await admin.record_steps(**SESSION, steps=[{"kind": "KIND_TOOL_RUN", "invocation": "i", "names": ["search"]}])
    assert (await admin.list_audit_records(**SESSION, invocation="i")).records[0].children[0].names == ["search"]
    ended = {"session": "copy", "end_time": {"seconds": 2**32}, "cascade": True}
    assert (await admin.release_session(**ADA, **ended, service="SERVICE_ARTIFACT")).counts
    begun = await admin.advance_erasure(
        **bob, service="SERVICE_SESSION", phase="PHASE_BEGIN", receipt_id=str(uuid.uuid4())
    )
    receipt = await admin.erase_user(**bob)
    assert (receipt.id, receipt.complete) == (begun.id, True)


async def main():
    assert importlib.util.find_spec("google.adk") is None
    method = Connection.method

    def noting(self, shape, path, parse):
        print(path.rpartition("/")[2])
        return method(self, shape, path, parse)

    Connection.method = noting
    async with Client() as client:
        await use_sessions(client.sessions)
        await use_memories(client.memories)
        await use_artifacts(client.artifacts)
        await use_admin(client.admin)


asyncio.run(main())

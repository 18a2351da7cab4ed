"""Clients of a deployment. None of them retries, so that any lost call shows."""

import itertools
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from google.protobuf.message_factory import GetMessageClass
from programs import ROOT, run, wait_for

from ctxstore.artifact.v1 import artifact_pb2
from ctxstore.memory.v1 import memory_pb2
from ctxstore.session.v1 import session_pb2

METHODS = {
    method.name: (name, method)
    for name, module in {"session": session_pb2, "memory": memory_pb2, "artifact": artifact_pb2}.items()
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
# Too large to be kept in PostgreSQL.
LARGE = 100_000


class Caller:
    def __init__(self, release, token, authority):
        self.token = token
        credentials, options = grpc.ssl_channel_credentials(authority), [("grpc.use_local_subchannel_pool", 1)]
        self.channels = {
            name: grpc.secure_channel(service.address, credentials, options)
            for name, service in release.services.items()
        }

    def __call__(self, rpc, /, **fields):
        service, method = METHODS[rpc]
        request = GetMessageClass(method.input_type)(app="travel", user="ada", **fields)
        send = self.channels[service].unary_unary(f"/{method.containing_service.full_name}/{rpc}")
        reply = send(request.SerializeToString(), timeout=60, metadata=[("authorization", f"Bearer {self.token}")])
        return GetMessageClass(method.output_type).FromString(reply)


class Data:
    """Something in each home, with a state value and an artifact that are stored encrypted."""

    CARD = "card 4242 4242 4242 4242"

    def __init__(self, call):
        self.files = {"user:plain": os.urandom(LARGE), "user:secret": os.urandom(LARGE), "user:small": b"small"}
        call("CreateSession", session="kept", state={"payment": {"text": self.CARD}})
        call("AppendEvent", session="kept", event={"author": "user", "parts": [{"text": "I want a quiet room."}]})
        call("IngestSession", session="kept")
        for name, data in self.files.items():
            call("SaveArtifact", name=name, data=data, sensitive=name != "user:plain")

    def check(self, call):
        found = call("GetSession", session="kept")
        assert found.session.state.values["payment"].text == self.CARD
        assert [event.parts[0].text for event in found.events] == ["I want a quiet room."]
        assert "quiet room" in str(call("SearchMemories", query="quiet room"))
        assert {name: call("LoadArtifact", name=name).data for name in self.files} == self.files


@contextmanager
def under_load(call):
    """Writes to every service throughout the block. No call may fail, and each write must be there once."""
    call("CreateSession", session="busy")
    writes = {
        "events": lambda n: call("AppendEvent", session="busy", event={"author": "user", "parts": [{"text": str(n)}]}),
        "memories": lambda n: call("AddMemories", memories=[{"id": f"busy-{n}", "text": f"Trip number {n}"}]),
        "versions": lambda n: call("SaveArtifact", name="user:busy", data=os.urandom(LARGE)),
        # The memory service calls the session service for this one.
        "ingestions": lambda n: call("IngestSession", session="kept"),
    }
    done, stop = dict.fromkeys(writes, 0), threading.Event()

    def repeat(kind):
        for n in itertools.takewhile(lambda _: not stop.wait(0.02), itertools.count()):
            writes[kind](n)
            done[kind] += 1

    def each_goes_on():
        before = dict(done)
        wait_for("calls", lambda: all(done[kind] > before[kind] or task.done() for kind, task in tasks.items()))

    with ThreadPoolExecutor(len(writes)) as pool:
        tasks = {kind: pool.submit(repeat, kind) for kind in writes}
        try:
            each_goes_on()
            yield
            each_goes_on()
        finally:
            stop.set()
    for task in tasks.values():
        task.result()
    print("acknowledged:", done)
    events = call("GetSession", session="busy").events
    assert [event.parts[0].text for event in events] == [str(n) for n in range(done["events"])]
    assert call("GetArtifactVersion", name="user:busy").version == done["versions"] - 1
    for n in range(done["memories"]):
        assert call("GetMemory", id=f"busy-{n}").text == f"Trip number {n}"


def walk_through(folder, addresses, flags, token):
    """Runs the README's commands through a grpcurl that adds the credentials and picks each service's address."""
    cases = " ".join(f"ctxstore.{name}.*) address={address};;" for name, address in addresses.items())
    shim = folder / "grpcurl"
    shim.write_text(
        f"""#!/usr/bin/env bash
        [[ $1 == -plaintext && ${{@: -2:1}} == 127.0.0.1:7410 ]] || exit 2
        case ${{@: -1}} in {cases} esac
        exec {shutil.which("grpcurl")} {flags} -H 'authorization: Bearer {token}' \\
          "${{@:2:$#-3}}" "$address" "${{@: -1}}"
        """
    )
    shim.chmod(0o755)
    assert "passed" in run(ROOT / "tests/walkthrough.sh", env={"PATH": f"{folder}:{os.environ['PATH']}"})

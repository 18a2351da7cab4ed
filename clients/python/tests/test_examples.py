"""The examples, run as their README says, and ADK's own servers."""

import http.server
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from scripted import audit, steps_of
from server import BINARY, ROOT, Server, environment, eventually, free_port, run

from ctxstore import Client, Error
from ctxstore.adk import ArtifactService, MemoryService
from ctxstore.memory.v1.memory_pb2 import NewMemory


@pytest.fixture(scope="module")
def strict():
    with Server(CTXSTORE_POLICY_FILE=ROOT / "examples/travel/policy.yaml") as running:
        yield running


@contextmanager
def collector():
    """Takes spans over OTLP."""
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}/v1/traces", bodies
        finally:
            listener.shutdown()


async def test_the_travel_agent_uses_all_four_homes_under_a_strict_policy(strict):
    with collector() as (endpoint, bodies):
        settings = {"CTXSTORE_URI": strict.uri, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": endpoint}
        output = run(sys.executable, "-m", "examples.travel", **settings).stdout
    assert output in (ROOT / "examples/README.md").read_text()

    async with Client(strict.uri) as client:
        records = await audit(client, "travel", session="lisbon")
        with pytest.raises(Error, match="wrong_home"):
            budget = NewMemory(text="Spends 200 a night", category="trip_budget")
            await client.memories.add_memories(app="travel", user="ada", memories=[budget])
    steps = [step for step in steps_of(records) if step.agent == "hotel_finder"]
    assert not any(step.violations for step in steps_of(records))
    searches = [(s.numbers["hits"], list(s.categories)) for s in steps if s.operation == "memory.search"]
    assert searches == [(2, ["hotel_preference"])] * 2
    assert [step.numbers["version"] for step in steps if step.operation == "artifact.save"] == [0, 1]
    assert ["temp:hotel_count"] in [step.names for step in steps]

    exports = [ExportTraceServiceRequest.FromString(body) for body in bodies]
    spans = [s for e in exports for r in e.resource_spans for scope in r.scope_spans for s in scope.spans]
    tool_spans = {span.span_id.hex() for span in spans if span.name == "execute_tool search_hotels"}
    assert {record.parent_id for record in records if record.method == "SaveArtifact"} == tool_spans
    assert b"Lisbon" not in b"".join(bodies)

    where = ["--app", "travel", "--user", "ada"]
    tree = run(BINARY, "trace", *where, "--last", "lisbon", CTXSTORE_URI=strict.uri).stdout
    for line in ("└─ hotel_finder", "   ├─ tool.search_hotels", "   ├─ state.write      key=temp:hotel_count"):
        assert f"\n{line}" in tree

    again = run(sys.executable, "-m", "examples.travel", CTXSTORE_URI=strict.uri).stdout
    assert again == output


async def test_a_default_category_satisfies_a_strict_policy(strict):
    file = {"app_name": "travel", "user_id": "bob", "session_id": "s", "filename": "a", "artifact": {"text": "a"}}
    with pytest.raises(Error, match="uncategorized"):
        await ArtifactService(strict.uri).save_artifact(**file)
    assert await ArtifactService(strict.uri).save_artifact(**file, custom_metadata={"category": "itinerary"}) == 0
    assert await ArtifactService(strict.uri, category="itinerary").save_artifact(**file) == 1


def test_langgraph_and_adk_read_each_others_memories(server):
    output = run(sys.executable, "examples/langgraph/shared_memory.py", CTXSTORE_URI=server.uri).stdout
    assert output.count("You said: ") == 2
    assert output in (ROOT / "examples/README.md").read_text()


@pytest.mark.parametrize("command", ["web", "api_server"])
async def test_adks_servers_find_the_services_through_services_yaml(strict, tmp_path, command):
    agent, port, user = shutil.copytree(ROOT / "examples/travel", tmp_path / "travel"), free_port(), command
    flags = [f"--{service}_service_uri={strict.uri}" for service in ("session", "memory", "artifact")]
    process = subprocess.Popen(
        [sys.executable, "-m", "google.adk.cli", command, *flags, f"--port={port}", agent],
        env=environment(HOME=tmp_path),
        stdin=subprocess.DEVNULL,
    )
    web = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)

    def answers():
        assert process.poll() is None
        try:
            return web.get("/list-apps").json() == ["travel"]
        except httpx.ConnectError:
            return False

    session = f"/apps/travel/users/{user}/sessions/s"
    try:
        eventually("ADK's server answers", answers)
        web.post(session).raise_for_status()
        assert web.post(session).status_code == 409
        for text in ("I live in Oslo and like a pool.", "A hotel in Rome under 200"):
            message = {"role": "user", "parts": [{"text": text}]}
            body = {"appName": "travel", "userId": user, "sessionId": "s", "newMessage": message}
            reply = web.post("/run_sse", json=body).raise_for_status().text
        assert "Villa Aventino at 160" in reply
        assert web.get(session).json()["state"] == {"user:home_city": "Oslo", "destination": "Rome", "budget": 200}
        assert web.get(f"{session}/artifacts/hotel-comparison.csv").json()["inlineData"]["mimeType"] == "text/csv"
    finally:
        process.terminate()
        process.wait()

    async with MemoryService(strict.uri) as memory:
        assert len((await memory.search_memory(app_name="travel", user_id=user, query="pool")).memories) == 1
        assert (await memory.client.sessions.get_session(app="travel", user=user, session="s")).events
        assert (await memory.client.artifacts.list_artifacts(app="travel", user=user, session="s")).artifacts

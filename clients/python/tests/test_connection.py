"""Credentials, TLS, deadlines, retries and trace context."""

import asyncio
import json
from contextlib import aclosing, asynccontextmanager

import grpc
import pytest
from google.protobuf.any_pb2 import Any
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode
from opentelemetry import baggage, context
from opentelemetry.sdk.trace import TracerProvider
from scripted import create, load, said, texts
from server import BINARY, Server, run, soon

from ctxstore import Client, Error, link
from ctxstore.adk import SessionService
from ctxstore.artifact.v1.artifact_pb2 import UploadArtifactRequest
from ctxstore.session.v1 import session_pb2 as pb

OWNER = {"app": "travel", "user": "ada"}


def certify(folder, name, *options):
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    run("openssl", "req", "-x509", *key, *files, *options, cwd=folder)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A server with TLS, an API key for the user ada, and a SPIFFE identity."""
    folder = tmp_path_factory.mktemp("tls")
    certify(folder, "ca")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=critical,CA:FALSE", "-addext"]
    certify(folder, "server", *signed, "subjectAltName=IP:127.0.0.1")
    certify(folder, "agent", *signed, "subjectAltName=URI:spiffe://example.org/agent")
    certify(folder, "stranger", *signed, "subjectAltName=URI:spiffe://example.org/stranger")
    identity = {"name": "agent", "spiffe": "spiffe://example.org/agent", "tenant": "default", "apps": ["*"]}
    (folder / "keys.yaml").write_text(f"- {json.dumps(identity | {'rights': 'write'})}\n")
    key = run(BINARY, "key", "api", "--name", "ada", "--user", "ada", "--file", folder / "keys.yaml").stdout.strip()
    with Server(
        CTXSTORE_API_KEYS_FILE=folder / "keys.yaml",
        CTXSTORE_TLS_CERT_FILE=folder / "server.pem",
        CTXSTORE_TLS_KEY_FILE=folder / "server.key",
        CTXSTORE_SPIFFE_BUNDLE_FILE=folder / "ca.pem",
    ) as running:
        yield f"ctxstores://{running.address}", folder, key


async def outcome(client, user="ada"):
    try:
        await client.sessions.get_state(app="travel", user=user)
    except Error as error:
        return error.code
    return StatusCode.OK


async def test_a_key_can_be_given_in_every_way(secure, monkeypatch):
    uri, folder, key = secure

    async def fetch():
        return key

    monkeypatch.setenv("CTXSTORE_CA_FILE", str(folder / "ca.pem"))
    assert await outcome(Client(uri)) == StatusCode.UNAUTHENTICATED
    for token in (key, lambda: key, fetch):
        assert await outcome(Client(uri, token=token)) == StatusCode.OK
    monkeypatch.setenv("CTXSTORE_URI", uri)
    monkeypatch.setenv("CTXSTORE_TOKEN", f"{key}\n")
    assert (await create(SessionService(), "travel")).id == "s"
    assert await outcome(Client(), "bob") == StatusCode.PERMISSION_DENIED


async def test_a_replaced_token_file_is_used(secure, tmp_path):
    uri, folder, key = secure
    client = Client(uri, ca_file=folder / "ca.pem", token_file=tmp_path / "token")
    (tmp_path / "token").write_text("expired")
    assert await outcome(client) == StatusCode.UNAUTHENTICATED
    (tmp_path / "token").write_bytes(f"\ufeff{key}\r\n".encode())
    assert await outcome(client) == StatusCode.OK


async def test_a_follower_outlives_its_token(secure):
    uri, folder, key = secure
    keys = folder / "keys.yaml"
    lasting = keys.read_text()
    brief = run(BINARY, "key", "api", "--name", "brief", "--file", keys).stdout.strip()
    tokens, used = [brief], []
    writer = Client(uri, ca_file=folder / "ca.pem", token=key)
    reader = Client(uri, ca_file=folder / "ca.pem", token=lambda: used.append(tokens[-1]) or tokens[-1])
    session = OWNER | {"session": "followed"}

    async def accepted():
        return await outcome(reader) == StatusCode.OK

    async def renewed():
        return key in used

    await soon(accepted)
    await writer.sessions.create_session(**session)
    await writer.sessions.append_event(**session, event={"author": "user"})
    async with aclosing(reader.sessions.follow(pb.WatchSessionRequest(**session))) as follower:
        assert (await anext(follower)).sequence == 1
        second = asyncio.ensure_future(anext(follower))
        tokens.append(key)
        keys.write_text(lasting)
        await soon(renewed)
        await writer.sessions.append_event(**session, event={"author": "user"})
        assert (await second).sequence == 2


async def test_a_replaced_client_certificate_is_used(secure, tmp_path):
    uri, folder, _ = secure
    files = {"client_cert_file": tmp_path / "pem", "client_key_file": tmp_path / "key"}

    def present(name):
        for path in files.values():
            path.write_bytes((folder / f"{name}.{path.name}").read_bytes())

    present("stranger")
    client = Client(uri, ca_file=folder / "ca.pem", **files)
    assert await outcome(client) == StatusCode.UNAUTHENTICATED
    present("agent")
    await outcome(client)
    assert await outcome(client) == StatusCode.OK


async def test_a_server_that_is_not_trusted_gets_no_call(secure):
    uri, folder, key = secure
    with pytest.raises(Error, match="CERTIFICATE_VERIFY_FAILED"):
        await Client(uri, ca_file=folder / "agent.pem", token=key, timeout=5).sessions.get_state(**OWNER)


@asynccontextmanager
async def scripted_server(*failures, **options):
    """Fails in the given ways, one for each call, and then answers with empty messages."""
    calls, waiting = [], list(failures)

    async def answer(request, call):
        calls.append((request, dict(call.invocation_metadata())))
        if waiting:
            await waiting.pop(0)(call)
        return b""

    class Everything(grpc.GenericRpcHandler):
        def service(self, _):
            return grpc.unary_unary_rpc_method_handler(answer)

    server = grpc.aio.server(handlers=[Everything()])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        async with Client(f"ctxstore://127.0.0.1:{port}", **options) as client:
            yield client, calls
    finally:
        await server.stop(None)


def fail(code, retry_after=None):
    status = status_pb2.Status()
    if retry_after:
        status.details.append(Any())
        status.details[0].Pack(error_details_pb2.RetryInfo(retry_delay={"nanos": retry_after}))
    return lambda call: call.abort(code, "no", (("grpc-status-details-bin", status.SerializeToString()),))


LOST, SHED = fail(StatusCode.UNAVAILABLE), fail(StatusCode.RESOURCE_EXHAUSTED, retry_after=1000)


@pytest.mark.parametrize(
    ("call", "failure"),
    [
        (lambda c: c.sessions.get_state(**OWNER), LOST),
        (lambda c: c.sessions.create_session(**OWNER), LOST),
        (lambda c: c.sessions.append_event(**OWNER, event={"author": "user"}), LOST),
        (lambda c: c.artifacts.save_artifact(**OWNER, text="x"), LOST),
        (lambda c: c.admin.record_steps(**OWNER), SHED),
    ],
)
async def test_what_is_safe_is_retried_with_the_same_ids(call, failure):
    async with scripted_server(failure, failure) as (client, calls):
        await call(client)
    assert [request for request, _ in calls] == [calls[0][0]] * 3


@pytest.mark.parametrize(
    ("call", "failure"),
    [
        (lambda c: c.sessions.create_session.send(pb.CreateSessionRequest()), LOST),
        (lambda c: c.sessions.append_event.send(pb.AppendEventRequest(event={"author": "user"})), LOST),
        (lambda c: c.admin.record_steps(**OWNER), LOST),
        (lambda c: c.sessions.get_state(**OWNER), fail(StatusCode.INTERNAL)),
        (lambda c: c.sessions.get_state(**OWNER), fail(StatusCode.RESOURCE_EXHAUSTED)),
    ],
)
async def test_what_is_unsafe_or_futile_is_sent_once(call, failure):
    async with scripted_server(failure) as (client, calls):
        with pytest.raises(Error):
            await call(client)
    assert len(calls) == 1


async def test_the_deadline_covers_a_hung_server_and_all_retries():
    async with scripted_server(lambda _: asyncio.Event().wait(), timeout=0.3) as (client, _):
        assert await outcome(client) == StatusCode.DEADLINE_EXCEEDED
    async with scripted_server(*[LOST] * 100, timeout=0.3) as (client, calls):
        assert await outcome(client) in (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED)
    assert len(calls) < 5


async def test_trace_context_and_links_are_passed_on_but_not_baggage():
    async with scripted_server() as (client, calls):
        with TracerProvider().get_tracer("test").start_as_current_span("turn") as span, link(agent="東 a"):
            token = context.attach(baggage.set_baggage("email", "ada@example.org"))
            await outcome(client)
            context.detach(token)
        await outcome(client)
    (_, inside), (_, outside) = calls
    assert inside["traceparent"].startswith(f"00-{span.context.trace_id:032x}-{span.context.span_id:016x}-")
    assert inside["ctxstore-agent"] == "%E6%9D%B1%20a"
    assert inside.keys() - outside.keys() == {"traceparent", "ctxstore-agent"}


async def test_appends_and_a_follower_ride_out_a_restart(server, app):
    async with SessionService(server.uri, timeout=120) as sessions:
        session = await create(sessions, app)
        request = pb.WatchSessionRequest(app=app, user="ada", session="s")
        async with aclosing(sessions.client.sessions.follow(request)) as follower:
            await sessions.append_event(session, said("0"))
            assert (await anext(follower)).sequence == 1
            restart, count = asyncio.create_task(asyncio.to_thread(server.restart)), 1
            while not restart.done():
                await sessions.append_event(session, said(str(count)))
                count += 1
            await restart
            await sessions.append_event(session, said(str(count)))
            expected = [str(n) for n in range(count + 1)]
            assert texts((await load(sessions, app)).events) == expected
            assert [(await anext(follower)).parts[0].text for _ in range(count)] == expected[1:]
            await sessions.delete_session(app_name=app, user_id="ada", session_id="s")
            with pytest.raises(Error, match="SESSION_NOT_FOUND"):
                await anext(follower)


async def test_an_upload_whose_source_fails_raises_that_and_publishes_nothing(client, app):
    def pieces():
        yield UploadArtifactRequest(save={"app": app, "user": "ada", "name": "user:a", "data": b"half"})
        raise OSError("the disk failed")

    with pytest.raises(OSError, match="the disk failed"):
        await client.artifacts.upload_artifact(pieces())
    assert not (await client.artifacts.list_artifacts(app=app, user="ada")).artifacts

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { trace } from "@opentelemetry/api";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { Client, Code, fromValues, pages, toValues, withRun } from "ctxstore";

import { relay } from "./support/relay.js";
import { root, Server, until } from "./support/server.js";

const server = await Server.start();
const client = new Client({ uri: server.uri });
after(() => server.stop());

async function newSession(more) {
  const key = { app: "travel", user: randomUUID(), session: "trip" };
  await client.sessions.createSession({ ...key, ...more });
  return key;
}

const said = (text, id) => ({ id, author: "user", parts: [{ kind: { case: "text", value: text } }] });

test("every RPC of the contract reaches its service", async () => {
  const stubs = { session: client.sessions, memory: client.memories, artifact: client.artifacts, admin: client.admin };
  assert.deepEqual(readdirSync(join(root, "proto/ctxstore")).sort(), [...Object.keys(stubs), "common"].sort());
  for (const [service, stub] of Object.entries(stubs)) {
    const contract = readFileSync(join(root, `proto/ctxstore/${service}/v1/${service}.proto`), "utf8");
    const rpcs = [...contract.matchAll(/^ *rpc (\w)(\w+)\((stream )?/gm)];
    assert.equal(rpcs.length, Object.keys(stub).length);
    for (const [, initial, rest, streams] of rpcs) {
      // Only the service itself looks at a request closely enough to refuse this app.
      const request = { app: "a\0b" };
      const call = stub[initial.toLowerCase() + rest](streams ? [request] : request);
      await assert.rejects(call.next?.() ?? call, { reason: "INVALID_FIELD" }, initial + rest);
    }
  }
});

test("typed events and values come back as they were sent", async () => {
  const state = { city: "Oslo", nul: "a\0b", lone: "\ud800", big: 2n ** 70n, wide: 2n ** 60n, n: 3, list: [1.5, null] };
  const key = await newSession({ state: toValues(state) });
  await client.sessions.appendEvents({ ...key, events: ["a", "b", "c"].map((text) => said(text)) });

  const { session } = await client.sessions.getSession(key);
  assert.deepEqual(fromValues(session.state.values), state);
  const texts = [];
  for await (const page of pages(client.sessions.listEvents, { ...key, pageSize: 2 })) {
    texts.push(page.events.map((event) => event.parts[0].kind.value));
  }
  assert.deepEqual(texts, [["a", "b"], ["c"]]);
});

test("an error has its code, reason and metadata", async () => {
  const key = await newSession();
  const { revision: old } = await client.sessions.appendEvent({ ...key, event: said("a") });
  const { revision } = await client.sessions.appendEvent({ ...key, event: said("b") });
  await assert.rejects(client.sessions.appendEvent({ ...key, event: said("c"), expectedRevision: old }), {
    name: "CtxstoreError",
    code: Code.ABORTED,
    reason: "STALE_REVISION",
    metadata: { current_revision: revision },
  });
});

test("ids that UTF-8 would merge are refused", async () => {
  await assert.rejects(
    client.sessions.createSession({ app: "travel", user: "ada\ud800" }),
    /user: has a lone surrogate/,
  );
});

test("a bad URI is refused without being quoted", () => {
  assert.throws(
    () => new Client({ uri: "postgres://ada:hunter2@db/x" }),
    ({ message }) => message.includes("ctxstore://host:port") && !message.includes("hunter2"),
  );
});

test("options come before the environment, and a service's own URI before the shared one", async (t) => {
  const [shared, own] = [await relay(t, server), await relay(t, server)];
  Object.assign(process.env, { CTXSTORE_URI: shared.uri, CTXSTORE_MEMORY_URI: own.uri });
  const clients = [new Client(), new Client({ uri: shared.uri })];
  delete process.env.CTXSTORE_URI;
  delete process.env.CTXSTORE_MEMORY_URI;
  for (const { sessions, memories } of clients) {
    await sessions.listSessions({ app: "travel", user: "ada" });
    await memories.listMemories({ app: "travel", user: "ada" });
  }
  assert.deepEqual(shared.methods(), ["ListSessions", "ListSessions", "ListMemories"]);
  assert.deepEqual(own.methods(), ["ListMemories"]);
});

test("a write whose reply is lost is sent again and applied once", async (t) => {
  const lossy = await relay(t, server);
  const through = new Client({ uri: lossy.uri });
  const owner = { app: "travel", user: randomUUID() };

  lossy.faults = ["lose"];
  const key = { ...owner, session: (await through.sessions.createSession(owner)).id };
  lossy.faults = ["lose"];
  await through.sessions.appendEvent({ ...key, event: said("once", "e1") });
  for (const size of [10, 3 << 20]) {
    lossy.faults = ["lose"];
    await through.saveArtifact({ ...key, name: "a", content: { case: "data", value: randomBytes(size) } });
  }

  const twice = ["CreateSession", "AppendEvent", "SaveArtifact", "UploadArtifact"].flatMap((name) => [name, name]);
  assert.deepEqual(lossy.methods(), twice);
  assert.equal((await client.sessions.listSessions(owner)).sessions.length, 1);
  assert.equal((await client.sessions.getSession(key)).events.length, 1);
  assert.equal((await client.artifacts.listArtifactVersions({ ...key, name: "a" })).versions.length, 2);
});

test("a write that could be applied twice is not sent again", async (t) => {
  const lossy = await relay(t, server);
  const key = await newSession();
  lossy.faults = ["lose"];
  await assert.rejects(new Client({ uri: lossy.uri }).sessions.appendEvent({ ...key, event: said("no id") }), {
    name: "CtxstoreError",
  });
  assert.deepEqual(lossy.methods(), ["AppendEvent"]);
});

test("a call that gets no answer ends at its deadline, or when it is aborted", async (t) => {
  const silent = await relay(t, server);
  const { sessions, artifacts } = new Client({ uri: silent.uri });
  const key = await newSession();
  await sessions.getSession(key);
  const calls = [
    (options) => sessions.getSession(key, options),
    (options) => artifacts.downloadArtifact({ ...key, name: "a" }, options).next(),
    (options) => artifacts.uploadArtifact([{ save: { ...key, name: "a" } }], options),
  ];
  for (const call of calls) {
    silent.faults = ["hang"];
    const control = new AbortController();
    const aborted = assert.rejects(call({ signal: control.signal }), /the user left/);
    await until("the call to arrive", () => silent.faults.length === 0);
    control.abort(new Error("the user left"));
    await aborted;
  }
  silent.faults = ["hang", "hang", "hang"];
  for (const call of calls) {
    await assert.rejects(call({ timeoutMs: 200 }), { code: Code.DEADLINE_EXCEEDED });
  }
  assert.ok(silent.calls[0]["grpc-timeout"]);
});

test("an upload whose source fails saves nothing, and fails with that error", async () => {
  const key = { ...(await newSession()), name: "broken" };
  async function* messages() {
    yield { save: { ...key, content: { case: "data", value: new Uint8Array() } } };
    yield { data: randomBytes(1000) };
    throw new Error("the disk is gone");
  }
  await assert.rejects(client.artifacts.uploadArtifact(messages()), /the disk is gone/);
  await assert.rejects(client.loadArtifact(key), { reason: "ARTIFACT_NOT_FOUND" });
});

test("an artifact beyond the largest message goes up and comes down", async () => {
  const key = { ...(await newSession()), name: "film" };
  const value = Buffer.alloc(65 << 20, randomBytes(1021));
  await client.saveArtifact({ ...key, content: { case: "data", value } });
  assert.ok(value.equals((await client.loadArtifact(key)).content.value));

  const stream = client.artifacts.downloadArtifact(key);
  assert.equal((await stream.next()).value.artifact.size, BigInt(value.length));
  assert.ok((await stream.return()).done);
});

test("calls carry the active span and their run", async (t) => {
  const seen = await relay(t, server);
  new NodeTracerProvider().register();
  const list = () => new Client({ uri: seen.uri }).sessions.listSessions({ app: "travel", user: "ada" });
  await trace.getTracer("test").startActiveSpan("turn", async (span) => {
    await withRun({ invocation: "turn 1", agent: "réservation" }, list);
    const { traceId, spanId } = span.spanContext();
    assert.equal(seen.calls[0].traceparent, `00-${traceId}-${spanId}-01`);
  });
  assert.equal(seen.calls[0]["ctxstore-invocation"], "turn%201");
  assert.equal(seen.calls[0]["ctxstore-agent"], "r%C3%A9servation");
});

test("a user's export streams into another user", async () => {
  const key = await newSession();
  await client.sessions.appendEvent({ ...key, event: said("hello") });
  const copy = { ...key, user: randomUUID() };
  async function* parts() {
    yield { part: { case: "start", value: copy } };
    for await (const value of client.admin.exportUser(key)) {
      yield { part: { case: "item", value } };
    }
    yield { part: { case: "end", value: {} } };
  }
  await client.admin.importUser(parts());
  assert.deepEqual((await client.sessions.getSession(copy)).events, (await client.sessions.getSession(key)).events);
});

test("a watch carries on across a restart, with no gap or repeat", async () => {
  const key = await newSession();
  const watch = client.watchSession(key, { timeoutMs: 120_000 });
  const next = async () => (await watch.next()).value.id;
  await client.sessions.appendEvent({ ...key, event: said("a", "a") });
  assert.equal(await next(), "a");
  await server.halt();
  await server.resume();
  await client.sessions.appendEvents({ ...key, events: [said("b", "b"), said("c", "c")] });
  assert.deepEqual([await next(), await next()], ["b", "c"]);
  await client.sessions.deleteSession(key);
  await assert.rejects(next(), { reason: "SESSION_NOT_FOUND" });
});

test("calls ride out a restart, and one that outlasts its deadline names the cause", async () => {
  const key = await newSession();
  await server.halt();
  await assert.rejects(client.sessions.getSession(key, { timeoutMs: 3000 }), /UNAVAILABLE.*ECONNREFUSED/);

  const options = { timeoutMs: 120_000 };
  const appends = [said("with an id", "e1"), said("without")].map((event) =>
    client.sessions.appendEvent({ ...key, event }, options),
  );
  await server.resume();
  await Promise.all(appends);
  assert.equal((await client.sessions.getSession(key)).events.length, 2);
});

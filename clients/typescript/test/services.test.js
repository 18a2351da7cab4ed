import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { ArtifactService, MemoryService, SessionService } from "ctxstore/adk";

import { message, newKey, plain } from "./support/agents.js";
import { relay } from "./support/relay.js";
import { Server, until } from "./support/server.js";

const POLICY = `
apps:
  - name: strict
    strict: true
    categories:
      - { name: chat, home: event }
      - { name: aside, home: event }
      - { name: notes, home: memory }
      - { name: files, home: artifact }
      - { name: tickets, home: artifact }
`;
const server = await Server.start((dir) => {
  writeFileSync(join(dir, "policy.yaml"), POLICY);
  return { CTXSTORE_POLICY_FILE: join(dir, "policy.yaml") };
});
after(() => server.stop());

const { uri } = server;
const [sessions, memories, artifacts] = [SessionService, MemoryService, ArtifactService].map((S) => new S({ uri }));
const texts = (session) => session.events.map((event) => event.content.parts[0].text);

async function start(key, ...events) {
  const session = await sessions.createSession(key);
  for (const event of events) {
    await sessions.appendEvent({ session, event });
  }
  return session;
}

test("a later load fetches only what is new, and shows another worker's writes", async (t) => {
  const [key, seen] = [newKey(), await relay(t, server)];
  const [first, long] = [message("first"), "long ".repeat(20_000)];
  const session = await start(key, first, message(long));
  const reader = new SessionService({ uri: seen.uri });
  await reader.getSession(key);

  await sessions.appendEvent({ session, event: message("new", { actions: { stateDelta: { "user:n": 1 } } }) });
  await sessions.appendEvent({ session, event: message("replaced", { id: first.id }) });
  seen.replyBytes = 0;
  const loaded = await reader.getSession(key);
  assert.deepEqual([texts(loaded), loaded.state], [["replaced", long, "new"], { "user:n": 1 }]);
  assert.ok(seen.replyBytes < long.length / 10);

  await sessions.deleteSession(key);
  await start(key, message("another life"));
  assert.deepEqual(texts(await reader.getSession(key)), ["another life"]);
  await sessions.deleteSession(key);
  assert.equal(await reader.getSession(key), undefined);
});

test("the cache keeps to its size, dropping the session used longest ago", async (t) => {
  const [seen, keys] = [await relay(t, server), [newKey(), newKey(), newKey()]];
  const reader = new SessionService({ uri: seen.uri, cacheBytes: 50_000 });
  await Promise.all(keys.map((key) => start(key, message("x".repeat(10_000)))));
  const fetched = [];
  for (const index of [0, 1, 0, 2, 0, 1]) {
    seen.replyBytes = 0;
    assert.equal((await reader.getSession(keys[index])).events.length, 1);
    fetched.push(seen.replyBytes > 10_000);
  }
  assert.deepEqual(fetched, [true, true, false, true, false, true]);
});

test("editing a loaded session changes no other load", async () => {
  const key = newKey();
  const customMetadata = JSON.parse('{"__proto__": {"own": [1]}}');
  await start(key, message("kept", { customMetadata, actions: { stateDelta: { list: [1] } } }));
  const loaded = await sessions.getSession(key);
  const before = plain(loaded);
  loaded.events[0].content.parts[0].text = "edited";
  loaded.events.push(message("extra"));
  loaded.state.list.push(2);
  loaded.events[0].actions.stateDelta.list.push(2);
  loaded.events[0].customMetadata.__proto__.own.push(2);
  assert.deepEqual(plain(await sessions.getSession(key)), before);
});

test("the writer's own next load has the redacted text", async () => {
  const key = newKey();
  await start(key);
  await sessions.appendEvent({
    session: await sessions.getSession(key),
    event: message("My card is 4111 1111 1111 1111."),
  });
  const loaded = await sessions.getSession(key);
  assert.match(texts(loaded)[0], /^My card is \D+$/);
  assert.deepEqual(loaded, await new SessionService({ uri }).getSession(key));
});

test("temp: values are in no request", async () => {
  const [key, service, sent] = [newKey(), new SessionService({ uri }), []];
  for (const [stub, method] of [
    ["sessions", "createSession"],
    ["sessions", "appendEvent"],
    ["admin", "recordSteps"],
  ]) {
    const real = service.client[stub][method];
    service.client[stub][method] = (request) => sent.push(request) && real(request);
  }
  const session = await service.createSession({ ...key, state: { "temp:a": "secret" } });
  await service.appendEvent({ session, event: message("hi", { actions: { stateDelta: { "temp:b": "secret" } } }) });
  await service.close();
  assert.deepEqual(sent[2].steps[0].names, ["temp:b"]);
  assert.doesNotMatch(
    JSON.stringify(sent, (_, value) => (typeof value === "bigint" ? 0 : value)),
    /secret/,
  );
});

test("appends to one live session are stored in the order of the calls, and a refused one leaves no mark", async () => {
  const key = newKey();
  const session = await start(key);
  const events = Array.from({ length: 20 }, (_, n) =>
    message(`${n}`, { actions: { stateDelta: { n, [`k${n}`]: n } } }),
  );
  events[5].author = "a\0b";
  const results = await Promise.allSettled(events.map((event) => sessions.appendEvent({ session, event })));
  assert.deepEqual(
    results.flatMap(({ reason }, n) => (reason ? [[n, reason.reason]] : [])),
    [[5, "INVALID_FIELD"]],
  );
  assert.deepEqual(session.events, events.toSpliced(5, 1));
  assert.deepEqual(plain(await sessions.getSession(key)), plain(session));
});

test("workers that race to create a session all get it", async () => {
  const key = newKey();
  const made = await Promise.all(Array.from({ length: 8 }, () => sessions.getOrCreateSession(key)));
  assert.deepEqual(new Set(made.map((session) => session.id)), new Set(["trip"]));
});

test("a history, an event and artifacts beyond 4 MiB come back whole", async () => {
  const key = newKey();
  const image = (bytes) => ({ inlineData: { data: randomBytes(bytes).toString("base64"), mimeType: "image/png" } });
  const photo = (bytes, n) => message("", { content: { role: "user", parts: [{ text: `Photo ${n}` }, image(bytes)] } });
  const session = await start(key, ...[1e6, 1e6, 4e6, 1e6].map(photo));
  assert.deepEqual(plain(await new SessionService({ uri }).getSession(key)), plain(session));
  await memories.addSessionToMemory(session);
  assert.equal((await memories.searchMemory({ ...key, query: "photo" })).memories.length, 4);

  for (const artifact of [image(5e6), { text: `\ufeff${"東京".repeat(1e6)}` }, { text: `\ud800${"x".repeat(5e6)}` }]) {
    await artifacts.saveArtifact({ ...key, filename: "big", artifact });
    assert.deepEqual(await artifacts.loadArtifact({ ...key, filename: "big" }), artifact);
  }
});

test("a listing spans the server's pages", async () => {
  const key = newKey();
  const state = { filler: "x".repeat(900_000) };
  await Promise.all([..."abcdefgh"].map((sessionId) => sessions.createSession({ ...key, sessionId, state })));
  const { sessions: listed, ...paging } = await sessions.listSessions({ ...key, offset: 1, limit: 6 });
  assert.equal(listed.map((session) => session.id).join(""), "bcdefg");
  assert.deepEqual(paging, { page: 1, limit: 6, totalItems: 8, totalPages: 2 });
});

test("a strict app takes a category from customMetadata or from the service's default", async () => {
  const key = { ...newKey(), appName: "strict" };
  const session = await start(key);
  const file = { ...key, filename: "a", artifact: { text: "x" } };
  const refused = { reason: "POLICY_VIOLATION" };
  await assert.rejects(sessions.appendEvent({ session, event: message("none") }), refused);
  await assert.rejects(artifacts.saveArtifact(file), refused);

  const chat = new SessionService({ uri, category: "chat" });
  await chat.appendEvent({ session, event: message("tea") });
  await chat.appendEvent({ session, event: message("own", { customMetadata: { category: "aside" } }) });
  assert.deepEqual(
    (await chat.getSession(key)).events.map((event) => event.customMetadata.category),
    ["chat", "aside"],
  );

  const files = new ArtifactService({ uri, category: "files" });
  await files.saveArtifact(file);
  await files.saveArtifact({ ...file, customMetadata: { category: "tickets" } });
  const owner = { app: "strict", user: key.userId };
  const { versions } = await files.client.artifacts.listArtifactVersions({
    ...owner,
    session: key.sessionId,
    name: "a",
  });
  assert.deepEqual(
    versions.map((version) => version.category),
    ["files", "tickets"],
  );

  await assert.rejects(memories.addSessionToMemory(session), refused);
  await new MemoryService({ uri, category: "notes" }).addSessionToMemory(session);
  const listed = await memories.client.memories.listMemories(owner);
  assert.deepEqual(
    listed.memories.map((memory) => memory.category),
    ["notes", "notes"],
  );
});

test("the options for lifetimes, versions, search and cascades reach the server", async () => {
  const key = newKey();
  const expiring = new SessionService({ uri, cascade: true, ttl: { duration: { seconds: 3600n } } });
  const session = await expiring.createSession(key);
  const stored = await expiring.client.sessions.getSession({
    app: key.appName,
    user: key.userId,
    session: key.sessionId,
  });
  assert.ok(stored.session.expireTime);

  await memories.addSessionToMemory({ ...session, events: [message("green tea"), message("black tea")] });
  const found = await new MemoryService({ uri, search: { limit: 1 } }).searchMemory({ ...key, query: "tea" });
  assert.equal(found.memories.length, 1);

  const [capped, file] = [new ArtifactService({ uri, save: { maxVersions: 1 } }), { ...key, filename: "a" }];
  await capped.saveArtifact({ ...file, artifact: { text: "old" } });
  await capped.saveArtifact({ ...file, artifact: { text: "new" } });
  assert.deepEqual(await capped.listVersions(file), [1]);

  await expiring.deleteSession(key);
  await until("the cascade", async () => (await artifacts.listArtifactKeys(key)).length === 0);
});

test("the deliberate differences from ADK's in-memory services hold", async () => {
  const key = newKey();
  const session = await start({ ...key, state: { "user:home": "Oslo", gone: 1 } });
  await assert.rejects(sessions.createSession(key), { reason: "SESSION_EXISTS" });
  assert.deepEqual((await sessions.createSession({ ...key, sessionId: "z" })).state, { "user:home": "Oslo" });
  await assert.rejects(sessions.appendEvent({ session: { ...session, id: "absent" }, event: message("x") }), {
    reason: "SESSION_NOT_FOUND",
  });

  const setting = (timestamp, stateDelta) => message(`${timestamp}`, { timestamp, actions: { stateDelta } });
  const repeated = setting(3000, { n: 1, gone: undefined });
  for (const event of [repeated, setting(1000, { n: 2 }), setting(4000, {}), repeated]) {
    await sessions.appendEvent({ session, event });
  }
  const filtered = await sessions.getSession({ ...key, config: { afterTimestamp: 2000 } });
  assert.deepEqual([texts(filtered), filtered.state], [["3000", "4000"], { "user:home": "Oslo", gone: null, n: 2 }]);

  await sessions.appendEvent({
    session: await sessions.getSession({ ...key, sessionId: "z" }),
    event: setting(4000, {}),
  });
  const listed = (await sessions.listSessions({ ...key, order: "desc" })).sessions;
  assert.deepEqual([listed.map(({ id }) => id), listed[0].state], [["z", "trip"], { "user:home": "Oslo" }]);

  const file = { ...key, filename: "a" };
  await artifacts.saveArtifact({ ...file, artifact: { text: "" } });
  const { canonicalUri, mimeType } = await artifacts.getArtifactVersion(file);
  await artifacts.saveArtifact({ ...file, artifact: { fileData: { fileUri: canonicalUri } } });
  assert.deepEqual([await artifacts.loadArtifact(file), mimeType], [{ text: "" }, "text/plain"]);
  await assert.rejects(
    artifacts.saveArtifact({ ...file, artifact: { inlineData: { data: "a,b" } } }),
    /must be base64/,
  );

  await memories.addSessionToMemory({ ...session, events: [message("Поезд в Казань")] });
  await memories.addSessionToMemory({ ...session, events: [] });
  assert.equal((await memories.searchMemory({ ...key, query: "казань" })).memories.length, 1);
});

// Seeded random operations, on ctxstore and on ADK's in-memory services. They steer clear of the deliberate
// differences in docs/typescript.md, which services.test.js covers.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import * as adk from "@google/adk";

import { message, newKey, plain, services } from "./support/agents.js";
import { Random } from "./support/random.js";
import { Server } from "./support/server.js";

const server = await Server.start();
after(() => server.stop());

const VALUES = [
  null,
  0,
  -1.5,
  1e21,
  true,
  "",
  "Oslo",
  "a\0b",
  "\ud800",
  "\ufeff東京",
  [1, [null]],
  { snake_key: { camelKey: 1 } },
];

/** Runs `steps` operations for each of a few seeds. `both` runs one on both stores and compares the answers. */
function compare(name, steps, operations) {
  for (const seed of [1, 2, 3]) {
    test(`${name} answer as ADK's in-memory ones do (seed ${seed})`, async () => {
      const [random, { appName }] = [new Random(seed), newKey()];
      const ours = services({ uri: server.uri, search: { limit: 1000 } });
      const theirs = {
        sessionService: new adk.InMemorySessionService(),
        memoryService: new adk.InMemoryMemoryService(),
        artifactService: new adk.InMemoryArtifactService(),
      };
      const both = async (operation) => {
        const expected = plain(await operation(theirs));
        assert.deepEqual(plain(await operation(ours)), expected);
        return expected;
      };
      const choices = operations(random, both);
      for (let step = 0; step < steps; step++) {
        await random.pick(choices)({
          appName,
          userId: random.pick(["ada", "Ada"]),
          sessionId: random.pick(["a", "b/c", "%"]),
        });
      }
    });
  }
}

compare("sessions", 150, (random, both) => {
  let clock = 1_800_000_000_000;
  const values = (keys) =>
    Object.fromEntries(random.many(random.below(3), () => [random.pick(keys), random.pick(VALUES)]));
  const exists = (key) => both(async ({ sessionService }) => Boolean(await sessionService.getSession(key)));
  const withoutTemp = (state) =>
    Object.entries(state)
      .filter(([key]) => !key.startsWith("temp:"))
      .sort(([a], [b]) => (a < b ? -1 : 1));

  const append = async (key) => {
    if (!(await exists(key))) {
      const state = values(["a", "b", "temp:t"]);
      await both(async ({ sessionService }) => ({
        ...(await sessionService.createSession({ ...key, state })),
        lastUpdateTime: 0,
      }));
    }
    const part = random.pick([
      { text: `text ${clock}` },
      { functionCall: { id: "c", name: "f", args: values(["user_key", "userKey"]) } },
      { functionResponse: { id: "c", name: "f", response: values(["x"]) } },
      { inlineData: { mimeType: "image/png", data: "+/8=" } },
    ]);
    const fields = {
      id: `e${clock}`,
      timestamp: (clock += 1 + random.below(1500)),
      content: { role: "model", parts: [part] },
      actions: { stateDelta: values(["a", "b", "user:u", "app:p", "temp:t"]) },
      customMetadata: values(["m"]),
      fieldOfALaterRelease: random.pick(VALUES),
    };
    const [replaces, streams] = [random.below(6) === 0, random.below(4) === 0];
    await both(async ({ sessionService }) => {
      const session = await sessionService.getSession(key);
      const id = (replaces && session.events.at(-1)?.id) || fields.id;
      if (streams) {
        await sessionService.appendEvent({ session, event: message("chunk", { id, partial: true, timestamp: clock }) });
      }
      const event = await sessionService.appendEvent({
        session,
        event: message("", structuredClone({ ...fields, id })),
      });
      return { event, ...session, state: withoutTemp(session.state) };
    });
  };
  const get = async (key) => {
    const known = await both(({ sessionService }) => sessionService.getSession(key));
    const time = random.pick(known?.events ?? [])?.timestamp ?? 0;
    const config = {
      numRecentEvents: random.pick([undefined, 0, 1, 3]),
      afterTimestamp: random.pick([undefined, time, time + 1]),
    };
    await both(({ sessionService }) => sessionService.getSession({ ...key, config }));
  };
  const list = async ({ appName, userId }) => {
    const request = {
      appName,
      userId: random.pick([userId, undefined]),
      order: random.pick(["asc", "desc"]),
      limit: random.pick([undefined, 0, 1, 2]),
      offset: random.pick([undefined, 0, 1, 9]),
      page: random.pick([undefined, undefined, 1, 2]),
    };
    await both(async ({ sessionService }) => {
      const reply = await sessionService.listSessions(request);
      return { ...reply, sessions: reply.sessions.map((session) => ({ ...session, state: {} })) };
    });
  };
  const remove = (key) => both(({ sessionService }) => sessionService.deleteSession(key));
  return [append, append, append, append, append, get, get, list, list, remove];
});

compare("artifacts", 150, (random, both) => {
  const file = (key) => ({ ...key, filename: random.pick(["p", "p/versions/0", "user:p", "\uff5e", "😀"]) });
  const versioned = (key) => ({ ...file(key), version: random.pick([undefined, undefined, 0, 1, 5, -1]) });
  const recorded = (found) => found && { version: found.version, customMetadata: found.customMetadata };
  const operation =
    (method, request, shape = (answer) => answer) =>
    (key) => {
      const made = request(key);
      return both(async ({ artifactService }) => shape(await artifactService[method](made)));
    };
  const save = operation("saveArtifact", (key) => ({
    ...file(key),
    artifact: random.pick([
      { text: random.pick(["Oslo", "a\0b", "\ud800", "\ufeff東京\r\n"]) },
      { inlineData: { data: random.pick(["", "+/8=", "AAEC"]), mimeType: "application/octet-stream" } },
      { inlineData: { data: "AA==", displayName: "Map" } },
      { fileData: { fileUri: "gs://bucket/a.pdf", mimeType: "application/pdf" } },
    ]),
    customMetadata: random.pick([undefined, { note: random.pick(VALUES) }]),
  }));
  return [
    save,
    save,
    save,
    save,
    operation("loadArtifact", versioned),
    operation("loadArtifact", file),
    operation("getArtifactVersion", versioned, recorded),
    operation("listArtifactKeys", (key) => key),
    operation("listVersions", file),
    operation("listArtifactVersions", file, (all) => all.map(recorded)),
    operation("deleteArtifact", file),
  ];
});

compare("memories", 50, (random, both) => {
  const words = ["oslo", "bergen", "lima", "quito", "kyoto", "cairo", "hanoi", "dakar", "perth", "turin"];
  const logs = new Map();
  let count = 0;
  const add = async ({ appName, userId, sessionId }) => {
    const events = logs.get(userId + sessionId) ?? [];
    logs.set(userId + sessionId, events);
    const [author, role] = random.pick([
      ["user", "user"],
      ["guide", "model"],
    ]);
    const content = { role, parts: [{ text: random.many(2, () => random.pick(words)).join(" ") }] };
    events.push(message("", { author, content, timestamp: 1_800_000_000_000 + ++count }));
    await both(({ memoryService }) =>
      memoryService.addSessionToMemory({ appName, userId, id: sessionId, events, state: {} }),
    );
  };
  const search = async (key) => {
    const query = random.many(1 + random.below(2), () => random.pick([...words, "nowhere"]).toUpperCase()).join(" ");
    const matches = ({ content }) =>
      query.split(" ").some((word) => content.parts[0].text.includes(word.toLowerCase()));
    await both(async ({ memoryService }) => {
      const { memories } = await memoryService.searchMemory({ ...key, query });
      // ctxstore ranks, and may add the turns around a match.
      return memories.filter(matches).sort((a, b) => a.timestamp.localeCompare(b.timestamp));
    });
  };
  return [add, search];
});

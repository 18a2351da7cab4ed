// Every RPC through the plain client, at a usual size and at ten times that.

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";

import { admin, audit, Client, pages, toValue } from "ctxstore";

import { many, prose } from "./conversation.js";
import { heading, medians, row, timed } from "./measure.js";

const KIB = 1024;

const said = (text, more) => ({
  id: randomUUID(),
  author: "user",
  parts: [{ kind: { case: "text", value: text } }],
  ...more,
});
const events = (count) => many(count, (n) => said(prose(80), { invocation: `turn-${n >> 2}` }));
const values = (count, prefix = "") => Object.fromEntries(many(count, (n) => [`${prefix}key${n}`, toValue(prose(10))]));
const labels = (count) => Object.fromEntries(many(count, (n) => [`label${n}`, prose(2)]));
const facts = (count) => many(count, (n) => ({ id: `m${n}`, text: prose(15) }));
const bytes = (kib) => ({ case: "data", value: randomBytes(kib * KIB) });

async function drain(stream) {
  const all = [];
  for await (const message of stream) {
    all.push(message);
  }
  return all;
}

/**
 * Rows of an RPC's name, what its size counts, the usual size, and a function that takes a new user's session and a
 * size, sets the scene, and gives the call to time.
 */
function workloads(client) {
  const { sessions, memories, artifacts } = client;
  const each = async (count, call) => {
    for (let n = 0; n < count; n += 20) {
      await Promise.all(many(Math.min(20, count - n), (offset) => call(n + offset)));
    }
  };
  const nothing = () => {};
  const talk = (key, n) => sessions.appendEvents({ ...key, events: events(n) });
  // The first window after an append indexes the new events.
  const seen = (key, n) => talk(key, n).then(() => sessions.getWindow({ ...key, options: { lastTurns: 1 } }));
  const share = (key, n) => sessions.updateState({ ...key, set: values(n, "user:") });
  const remember = (key, n) => memories.addMemories({ ...key, memories: facts(n) });
  const correct = (key) => memories.correctMemory({ ...key, id: "m0", text: prose(15) });
  const revise = (key, n) => remember(key, 1).then(() => each(n, () => correct(key)));
  const file = (key, kib, name = "a") => client.saveArtifact({ ...key, name, content: bytes(kib) });
  const files = (key, n) => each(n, (index) => file(key, 1, `file${index}`));
  const versions = (key, n) => each(n, () => file(key, 1));
  const life = (key, n) => Promise.all([talk(key, n), remember(key, n), files(key, n / 10)]);
  const steps = (n) =>
    many(n, () => ({ kind: admin.ReportedStep_Kind.TOOL_RUN, invocation: "turn", names: ["search"] }));

  /** A row for a method of `stub`, whose request has the key and the fields that `more` makes. */
  const rpc = (stub, method, unit, usual, setUp, more = nothing) => [
    method,
    unit,
    usual,
    async (key, n) => {
      await setUp(key, n);
      const request = { ...key, ...more(n) };
      return () => {
        const reply = stub[method](request);
        return reply.next ? drain(reply) : reply;
      };
    },
  ];
  const named = () => ({ name: "a" });
  const first = () => ({ id: "m0" });
  const memory = audit.Service.MEMORY;

  return [
    rpc(sessions, "createSession", "state keys", 10, nothing, (n) => ({ session: "new", state: values(n) })),
    rpc(sessions, "getSession", "events", 100, talk),
    rpc(
      sessions,
      "listSessions",
      "sessions",
      20,
      (key, n) => each(n, () => sessions.createSession({ ...key, session: "" })),
      () => ({ pageSize: 1000 }),
    ),
    rpc(sessions, "updateSession", "labels", 5, nothing, (n) => ({ labels: labels(n) })),
    rpc(sessions, "deleteSession", "events", 100, talk),
    rpc(sessions, "appendEvent", "words", 100, nothing, (n) => ({ event: said(prose(n)) })),
    rpc(sessions, "appendEvents", "events", 50, nothing, (n) => ({ events: events(n) })),
    rpc(sessions, "listEvents", "events", 100, talk),
    rpc(sessions, "getState", "keys", 100, share),
    rpc(sessions, "updateState", "keys", 10, nothing, (n) => ({ set: values(n, "user:") })),
    rpc(sessions, "getWindow", "events, last 10 turns, seen before", 100, seen, () => ({ options: { lastTurns: 10 } })),
    rpc(sessions, "compactSession", "events", 100, talk, () => ({ summary: prose(200) })),
    rpc(sessions, "updateCompaction", "words of prompt", 100, nothing, (n) => ({ compaction: { prompt: prose(n) } })),
    rpc(sessions, "rewindSession", "events", 100, talk, (n) => ({ beforeInvocation: `turn-${n >> 3}` })),
    rpc(sessions, "forkSession", "events", 100, talk),
    [
      "watchSession",
      "events to catch up on",
      100,
      async (key, n) => {
        await talk(key, n);
        return async () => {
          for await (const { sequence } of client.watchSession(key)) {
            if (sequence === BigInt(n)) {
              break;
            }
          }
        };
      },
    ],

    rpc(memories, "ingestEvents", "events", 40, nothing, (n) => ({ events: events(n) })),
    rpc(memories, "ingestSession", "events", 40, talk),
    rpc(memories, "addMemories", "memories", 10, nothing, (n) => ({ memories: facts(n) })),
    rpc(
      memories,
      "searchMemories",
      "memories, by words",
      500,
      (key, n) => remember(key, n).then(() => memories.searchMemories({ ...key, query: "warm" })),
      () => ({ query: prose(8) }),
    ),
    rpc(memories, "getMemory", "memories", 100, remember, first),
    rpc(memories, "listMemories", "memories", 100, remember, () => ({ pageSize: 1000 })),
    rpc(memories, "listMemoryRevisions", "revisions", 5, revise, first),
    rpc(memories, "correctMemory", "memories", 100, remember, () => ({ id: "m0", text: prose(15) })),
    rpc(memories, "rollBackMemory", "revisions", 5, revise, () => ({ id: "m0", revision: 1n })),
    rpc(memories, "deleteMemory", "memories", 100, remember, first),
    rpc(memories, "forgetMemories", "memories", 100, remember, () => ({ all: true })),

    rpc(artifacts, "saveArtifact", "KiB", 10, nothing, (n) => ({ name: "a", content: bytes(n) })),
    [
      "uploadArtifact",
      "KiB",
      4096,
      (key, n) => {
        const content = bytes(n);
        return () => client.saveArtifact({ ...key, name: "a", content });
      },
    ],
    rpc(artifacts, "loadArtifact", "KiB", 10, file, named),
    rpc(artifacts, "downloadArtifact", "KiB", 4096, file, named),
    rpc(artifacts, "getArtifactVersion", "versions", 10, versions, named),
    rpc(artifacts, "listArtifacts", "artifacts", 10, files),
    rpc(artifacts, "listArtifactVersions", "versions", 10, versions, named),
    rpc(artifacts, "deleteArtifact", "versions", 10, versions, named),
    rpc(artifacts, "restoreArtifacts", "artifacts", 10, files, () => ({ point: { time: { seconds: 1n } } })),
    rpc(artifacts, "copyArtifacts", "artifacts", 10, files, () => ({ targetSession: "copy" })),

    rpc(client.admin, "exportUser", "events and memories", 100, life),
    [
      "importUser",
      "events and memories",
      100,
      async (key, n) => {
        await life(key, n);
        const items = (await drain(client.admin.exportUser(key))).map((value) => ({ case: "item", value }));
        const parts = [{ case: "start", value: { ...key, user: randomUUID() } }, ...items, { case: "end", value: {} }];
        return () => client.admin.importUser(parts.map((part) => ({ part })));
      },
    ],
    rpc(client.admin, "eraseUser", "events and memories", 100, life),
    rpc(client.admin, "getUsage", "events and memories", 100, life),
    rpc(client.admin, "listJobs", "events and memories", 100, life),
    [
      "listAuditRecords",
      "records",
      50,
      async (key, n) => {
        await each(n, () => sessions.getSession(key));
        return () => drain(pages(client.admin.listAuditRecords, { ...key, pageSize: 1000 }));
      },
    ],
    rpc(client.admin, "recordSteps", "steps", 20, nothing, (n) => ({ steps: steps(n) })),
    rpc(client.admin, "releaseSession", "artifacts", 10, files, () => ({
      service: audit.Service.ARTIFACT,
      cascade: true,
      endTime: { seconds: BigInt(Math.ceil(Date.now() / 1000)) },
    })),
    rpc(client.admin, "advanceErasure", "memories, to begin", 100, remember, () => ({
      service: memory,
      phase: admin.AdvanceErasureRequest_Phase.BEGIN,
      receiptId: randomUUID(),
    })),
  ];
}

export async function rpcs(server, { rounds, only }) {
  const client = new Client({ uri: server.uri });
  const all = workloads(client);
  const methods = [client.sessions, client.memories, client.artifacts, client.admin].flatMap(Object.keys);
  assert.deepEqual(all.map(([method]) => method).sort(), methods.sort(), "each RPC has one row");

  heading("RPC", "Usual size", "Median ms", "At ten times", "Growth", "Client CPU ms", "At ten times");
  for (const [method, unit, size, prepare] of all.filter(([method]) => only.test(method))) {
    const at = (n) => async () => {
      const key = { app: "bench", user: randomUUID(), session: "talk" };
      await client.sessions.createSession(key);
      return timed(await prepare(key, n));
    };
    const [usual, large] = await medians([at(size), at(10 * size)], rounds);
    row(method, `${size} ${unit}`, usual.wall, large.wall, large.wall / usual.wall, usual.cpu, large.cpu);
  }
}

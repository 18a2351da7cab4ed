// ctxstore's SessionService beside ADK's DatabaseSessionService, on the same PostgreSQL. Every load is checked.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";

import { DatabaseSessionService } from "@google/adk";
import { PostgreSqlDriver } from "@mikro-orm/postgresql";
import { SessionService } from "ctxstore/adk";

import { conversation, many } from "./conversation.js";
import { heading, medians, row, timed } from "./measure.js";

const start = (store) => store.createSession({ appName: "bench", userId: randomUUID() });
const close = (store) => (store.orm ?? store).close();

async function write(store, session, events) {
  for (const event of events) {
    await store.appendEvent({ session, event });
  }
}

async function load(store, { appName, userId, id }, events) {
  const session = await store.getSession({ appName, userId, sessionId: id });
  assert.ok(
    session.events.length === events.length && session.events.every((event, index) => event.id === events[index].id),
    "a store did not return what it was given",
  );
  return session;
}

async function filled(store, length) {
  const [session, events] = [await start(store), conversation(length)];
  await write(store, session, events);
  return [session, events];
}

const appends = (atOnce) => (store) => async () => {
  const jobs = [];
  while (jobs.length < atOnce) {
    jobs.push([await start(store), conversation(40)]);
  }
  const time = await timed(() => Promise.all(jobs.map((job) => write(store, ...job))), 40 * atOnce);
  await Promise.all(jobs.map((job) => load(store, ...job)));
  return time;
};

/** By a worker that is connected, but has never seen the session. */
const firstLoads = (length) => async (store, connect) => {
  const history = await filled(store, length);
  return async () => {
    const newcomer = connect();
    await load(newcomer, await start(newcomer), []);
    const time = await timed(() => load(newcomer, ...history));
    await close(newcomer);
    return time;
  };
};

/** What a Runner does: one load and four appends. */
const turns = (length) => async (store) => {
  const [session, events] = await filled(store, length);
  return async () => {
    const turn = conversation(4);
    const time = await timed(async () => write(store, await load(store, session, events), turn));
    events.push(...turn);
    return time;
  };
};

const WORKLOADS = {
  append: appends(1),
  "append, 16 at once": appends(16),
  "first load of 500 events": firstLoads(500),
  "turn at 40 events": turns(40),
  "turn at 500 events": turns(500),
  "turn at 2,000 events": turns(2000),
};

export async function sessions(server, { rounds, only }) {
  // The folder of the cluster's socket.
  const host = join(server.dir, "data/postgres");
  const database = { driver: PostgreSqlDriver, host, user: "postgres", dbName: "peer" };
  const connects = [() => new SessionService({ uri: server.uri }), () => new DatabaseSessionService(database)];
  const stores = connects.map((connect) => connect());
  await Promise.all(stores.map(start));
  try {
    // A worker that has been up for a while has had its hot code compiled.
    for (const store of stores) {
      await Promise.all(many(4, () => filled(store, 200)));
    }
    heading("Median ms", "ctxstore", "ADK PostgreSQL", "Times as fast", "Client CPU: ctxstore", "ADK");
    for (const [name, prepare] of Object.entries(WORKLOADS).filter(([name]) => only.test(name))) {
      const cases = await Promise.all(stores.map((store, index) => prepare(store, connects[index])));
      const [ours, theirs] = await medians(cases, rounds);
      row(name, ours.wall, theirs.wall, theirs.wall / ours.wall, ours.cpu, theirs.cpu);
    }
  } finally {
    await Promise.all(stores.map(close));
  }
}

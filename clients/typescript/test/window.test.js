import assert from "node:assert/strict";
import { after, test } from "node:test";

import * as adk from "@google/adk";

import { call, message, newKey, say, Scripted, services, tool } from "./support/agents.js";
import { Server } from "./support/server.js";

const server = await Server.start();
after(() => server.stop());

const { uri } = server;
const wire = ({ appName, userId, sessionId }) => ({ app: appName, user: userId, session: sessionId });
const texts = (session) => session.events.map((event) => event.content.parts[0].text);

/** Says q1, q2 and so on. */
async function talk(config, key, ...numbers) {
  const model = new Scripted(...numbers.map((n) => `a${n}`));
  const invocations = [];
  for (const n of numbers) {
    const [event] = await say(config, new adk.LlmAgent({ name: "guide", model, outputKey: "last" }), key, `q${n}`);
    invocations.push(event.invocationId);
  }
  return { saw: model.saw, invocations };
}

test("with only the window loaded, the model gets the same prompts as with the full history", async () => {
  const converse = async (config) => {
    const numbers = [1, 2, 3, 4, 5, 6, 7, 8];
    const model = new Scripted(...numbers.flatMap((n) => [call("find", { n }), `This is answer ${n}.`]));
    const llm = new Scripted(...Array.from({ length: 16 }, (_, n) => `Summary ${n}.`));
    const summarizer = new adk.LlmSummarizer({ llm });
    const compactor = new adk.TokenBasedContextCompactor({ tokenThreshold: 50, eventRetentionSize: 3, summarizer });
    const tools = [tool("find", ({ n }) => ({ n }))];
    const [key, guide] = [newKey(), new adk.LlmAgent({ name: "guide", model, tools, contextCompactors: [compactor] })];
    for (const n of numbers) {
      await say(config, guide, key, `This is question ${n}.`);
    }
    return { prompts: [model.prompts, llm.prompts], loaded: (await config.sessionService.getSession(key)).events };
  };
  const [full, windowed] = [await converse(services({ uri })), await converse(services({ uri, window: {} }))];
  assert.ok(full.prompts[1].length >= 2, "summaries were made of summaries");
  assert.deepEqual(windowed.prompts, full.prompts);
  assert.ok(windowed.loaded.length < full.loaded.length / 2);
});

test("a window's limits bound the prompt", async () => {
  const { saw } = await talk(services({ uri, window: { lastTurns: 1 } }), newKey(), 1, 2, 3);
  assert.deepEqual(saw, ["user: q2", "model: a2", "user: q3"]);
});

test("a rewind on the server leaves the prompt and filtered loads, until the session is made anew", async () => {
  const [key, config] = [newKey(), services({ uri })];
  const sessions = config.sessionService;
  const { invocations } = await talk(config, key, 1, 2, 3);
  await sessions.client.sessions.rewindSession({ ...wire(key), beforeInvocation: invocations[1] });
  assert.deepEqual((await sessions.getSession(key)).state, { last: "a1" });
  assert.deepEqual((await talk(config, key, 4)).saw, ["user: q1", "model: a1", "user: q4"]);
  assert.deepEqual(texts(await sessions.getSession({ ...key, config: { numRecentEvents: 3 } })), ["a1", "q4", "a4"]);

  await sessions.client.sessions.deleteSession(wire(key));
  const session = await sessions.createSession(key);
  const summary = message("own", {
    timestamp: 2000,
    isCompacted: true,
    startTime: 1000,
    endTime: 1000,
    compactedContent: "own",
  });
  for (const event of [message("covered", { timestamp: 1000 }), summary]) {
    await sessions.appendEvent({ session, event });
  }
  assert.deepEqual(texts(await sessions.getSession(key)), ["covered", "own"]);
});

test("a summary stored on the server reaches the prompt", async () => {
  const [key, config] = [newKey(), services({ uri })];
  await talk(config, key, 1, 2, 3);
  await config.sessionService.client.sessions.compactSession({ ...wire(key), summary: "So far.", endSequence: 4n });
  const [summary, ...rest] = (await talk(config, key, 4)).saw;
  assert.match(summary, /So far\./);
  assert.deepEqual(rest, ["user: q3", "model: a3", "user: q4"]);
});

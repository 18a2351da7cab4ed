import assert from "node:assert/strict";
import { after, test } from "node:test";

import * as adk from "@google/adk";

import { call, newKey, plain, say, Scripted, services, tool } from "./support/agents.js";
import { Server, until } from "./support/server.js";

const server = await Server.start();
after(() => server.stop());

const fresh = () => services({ uri: server.uri });
const agent = (name, model, more) => new adk.LlmAgent({ name, model, ...more });
const load = (key) => fresh().sessionService.getSession(key);

test("a second turn recalls the first", async () => {
  const [key, model] = [newKey(), new Scripted("Noted.", "Bergen.")];
  const first = await say(fresh(), agent("guide", model), key, "I am going to Bergen.");
  await say(fresh(), agent("guide", model), key, "Where am I going?");
  assert.deepEqual(model.saw, ["user: I am going to Bergen.", "model: Noted.", "user: Where am I going?"]);
  const { events } = await load(key);
  assert.deepEqual(plain(events[1]), plain(first[0]));
  assert.deepEqual(Object.getOwnPropertySymbols(events[1]), Object.getOwnPropertySymbols(first[0]));
});

test("outputKey hands on to the next agent, and a temp: key lasts for the invocation only", async () => {
  const [key, last] = [newKey(), new Scripted("Booked.")];
  const count = tool("count", (_, context) => context.state.set("temp:count", 7) ?? {});
  const subAgents = [
    agent("picker", new Scripted("Bergen"), { outputKey: "city" }),
    agent("drafter", new Scripted(call("count"), "by train"), { outputKey: "temp:how", tools: [count] }),
    agent("booker", last, { instruction: "Go to {city} {temp:how}, {temp:count} seats." }),
  ];
  await say(fresh(), new adk.SequentialAgent({ name: "steps", subAgents }), key, "Plan it.");

  assert.match(last.prompts[0].instruction, /Go to Bergen by train, 7 seats\./);
  const stored = await load(key);
  assert.deepEqual(stored.state, { city: "Bergen" });
  assert.doesNotMatch(JSON.stringify(stored), /temp:/);
});

test("parallel agents share one log, and each sees only its branch", async () => {
  const key = newKey();
  const models = Object.fromEntries(["a", "b", "c", "d"].map((name) => [name, new Scripted(`${name}1`, `${name}2`)]));
  const subAgents = Object.entries(models).map(([name, model]) => agent(name, model, { outputKey: name }));
  const fan = new adk.ParallelAgent({ name: "fan", subAgents });
  const events = [...(await say(fresh(), fan, key, "one")), ...(await say(fresh(), fan, key, "two"))];

  const stored = await load(key);
  assert.deepEqual(stored.state, { a: "a2", b: "b2", c: "c2", d: "d2" });
  assert.deepEqual(plain(stored.events.filter((event) => event.author !== "user")), plain(events));
  assert.deepEqual(models.c.saw, ["user: one", "model: c1", "user: two"]);
});

test("of two parallel writes to a key, the later one is stored, whichever is appended last", async () => {
  const [key, config] = [newKey(), fresh()];
  const add = ({ state }) => state.set("seats", state.get("seats", 0) + 1);
  let added = false;
  const slow = tool("add", async (_, context) => {
    add(context);
    added = true;
    await until("the other's append", async () => (await config.sessionService.getSession(key)).state.seats);
    return {};
  });
  const quick = tool("add", (_, context) => until("the first write", () => added).then(() => add(context) ?? {}));
  const subAgents = [slow, quick].map((one, n) => agent(`a${n}`, new Scripted(call("add"), "Done."), { tools: [one] }));
  await say(config, new adk.ParallelAgent({ name: "fan", subAgents }), key, "Two seats.");
  assert.deepEqual((await load(key)).state, { seats: 2 });
});

const summarizer = () => new adk.LlmSummarizer({ llm: new Scripted(..."ABCDEFGH".split("")) });
const compactors = {
  token: () =>
    new adk.TokenBasedContextCompactor({ tokenThreshold: 12, eventRetentionSize: 2, summarizer: summarizer() }),
  truncating: () => new adk.TruncatingContextCompactor({ threshold: 3 }),
  pruning: () => new adk.TrajectoryThoughtPruningCompactor({ eventRetentionSize: 1 }),
};
for (const [kind, compactor] of Object.entries(compactors)) {
  test(`ADK's ${kind} compactor gives the prompts that it gives in memory`, async () => {
    const converse = async (config) => {
      const parts = (n) => [{ text: "Let me think.", thought: true }, { text: `This is answer ${n}.` }];
      const model = new Scripted(...[1, 2, 3, 4, 5, 6].map((n) => ({ content: { role: "model", parts: parts(n) } })));
      const [key, guide] = [newKey(), agent("guide", model, { contextCompactors: [compactor()] })];
      for (let n = 1; n <= 6; n++) {
        await say(config, guide, key, `This is question ${n}.`);
      }
      return { prompts: model.prompts, last: model.saw, stored: (await config.sessionService.getSession(key)).events };
    };
    const [ours, theirs] = [
      await converse(fresh()),
      await converse({ sessionService: new adk.InMemorySessionService() }),
    ];
    assert.ok(ours.last.length < 16, "something was compacted");
    assert.deepEqual(ours.prompts, theirs.prompts);
    const contents = ({ stored }) => plain(stored.map((event) => event.content));
    assert.deepEqual(contents(ours), contents(theirs));
  });
}

test("memory written from a callback is read by a tool in another session", async () => {
  const key = newKey();
  const afterAgentCallback = ({ invocationContext: { memoryService, session } }) =>
    memoryService.addSessionToMemory(session);
  await say(fresh(), agent("guide", new Scripted("Noted."), { afterAgentCallback }), key, "I like quiet hotels.");

  const model = new Scripted(call("load_memory", { query: "hotels" }), "Quiet ones.");
  await say(fresh(), agent("guide", model, { tools: [adk.LOAD_MEMORY] }), { ...key, sessionId: "next" }, "Which?");
  assert.match(model.saw.at(-1), /^user: result .*I like quiet hotels\./);
  const stranger = await fresh().memoryService.searchMemory({ ...key, userId: "bob", query: "hotels" });
  assert.deepEqual(stranger.memories, []);
});

test("a user: artifact is there in a new session, and a session's is not", async () => {
  const key = newKey();
  const save = tool("save", async (_, context) => ({
    versions: [
      await context.saveArtifact("user:card", { text: "gold" }),
      await context.saveArtifact("draft", { text: "x" }),
    ],
  }));
  await say(fresh(), agent("guide", new Scripted(call("save"), "Saved."), { tools: [save] }), key, "Keep it.");
  assert.deepEqual((await load(key)).events[2].actions.artifactDelta, { "user:card": 0, draft: 0 });

  const read = tool("read", async (_, context) => ({
    names: await context.listArtifacts(),
    card: await context.loadArtifact("user:card"),
  }));
  const model = new Scripted(call("read"), "Gold.");
  await say(fresh(), agent("guide", model, { tools: [read] }), { ...key, sessionId: "next" }, "Which card?");
  assert.equal(model.saw.at(-1), 'user: result {"names":["user:card"],"card":{"text":"gold"}}');
});

test("an interaction id and cache metadata survive a reload", async () => {
  const cacheMetadata = { fingerprint: "f1", contents_count: 2 };
  const previous = [];
  class Continuing extends adk.Gemini {
    async *generateContentAsync(request) {
      previous.push(request.previousInteractionId);
      const content = { role: "model", parts: [{ text: "Yes." }] };
      yield { content, interactionId: `interaction-${previous.length}`, cacheMetadata };
    }
  }
  const key = newKey();
  for (const text of ["one", "two", "three"]) {
    await say(fresh(), agent("guide", new Continuing({ apiKey: "unused", useInteractionsApi: true })), key, text);
  }
  assert.deepEqual(previous, [undefined, "interaction-1", "interaction-2"]);
  assert.deepEqual((await load(key)).events.at(-1).cacheMetadata, cacheMetadata);
});

test("an agent used as a tool keeps its history in an app of its own name", async () => {
  const [key, model] = [newKey(), new Scripted("Noted.", "Bergen.")];
  const name = `${key.appName}_notes`;
  const tools = [new adk.AgentTool({ agent: agent(name, model, { outputKey: "note" }) })];
  for (const request of ["Bergen", "Where?"]) {
    await say(fresh(), agent("guide", new Scripted(call(name, { request }), "Done."), { tools }), key, "Go.");
  }
  assert.deepEqual(model.saw, ["user: Bergen", "model: Noted.", "user: Where?"]);
  assert.deepEqual((await load(key)).state, { note: "Bergen." });
  assert.equal((await load({ ...key, appName: name })).events.length, 4);
});

test("a workflow that waits for input is resumed by another worker, and does not repeat finished nodes", async () => {
  const [key, ran] = [newKey(), []];
  const step = (name, run) => new adk.FunctionNode(name, (_, input) => ran.push(name) && run(input));
  const workflow = () => {
    const price = step("price", () => ({ per_night: 180 }));
    const ask = step("ask", () => new adk.RequestInput({ interruptId: "nights", message: "How many nights?" }));
    return new adk.Workflow({ name: "booking", edges: [["START", price, ask, step("book", (n) => `Booked ${n}.`)]] });
  };
  await say(fresh(), workflow(), key, "Book it.");
  const events = await say(fresh(), workflow(), key, "three");
  assert.deepEqual(ran, ["price", "ask", "book"]);
  assert.equal(events.at(-1).output, "Booked three.");
});

test("a confirmation is answered after a restart, and the tool gets its real arguments", async () => {
  const [key, card, charged] = [newKey(), "4111 1111 1111 1111", []];
  const pay = tool("pay", (args) => ({ charges: charged.push(args) }), { requireConfirmation: true });
  const asked = await say(fresh(), agent("guide", new Scripted(call("pay", { card })), { tools: [pay] }), key, "Pay.");
  const { id, name } = asked.flatMap(adk.getFunctionCalls).find(({ name }) => name === "adk_request_confirmation");
  assert.deepEqual(charged, []);

  await server.halt();
  await server.resume();
  const model = new Scripted("Paid.");
  await say(fresh(), agent("guide", model, { tools: [pay] }), key, {
    functionResponse: { id, name, response: { confirmed: true } },
  });
  assert.deepEqual(charged, [{ card }]);
  assert.equal(model.saw.at(-1), 'user: result {"charges":1}');
});

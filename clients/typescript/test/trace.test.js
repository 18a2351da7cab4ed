// The trace plugin, checked against the server's own audit records.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";

import * as adk from "@google/adk";
import { pages } from "ctxstore";
import { TracePlugin } from "ctxstore/adk";

import { call, newKey, say, Scripted, services, tool } from "./support/agents.js";
import { binary, Server, until } from "./support/server.js";

const server = await Server.start();
after(() => server.stop());

const SECRET = "a private value";
const agent = (name, model, more) => new adk.LlmAgent({ name, model, ...more });

/** Runs one turn. Gives the invocation's steps as `operation parent>agent names`. */
async function traced(root, key = newKey()) {
  const config = services({ uri: server.uri });
  const plugins = [new TracePlugin(config.sessionService)];
  const [{ invocationId }] = await say({ ...config, plugins }, root, key, SECRET);
  await config.sessionService.close();

  const query = { app: key.appName, user: key.userId, session: key.sessionId, invocation: invocationId };
  const steps = [];
  for await (const { records } of pages(config.sessionService.client.admin.listAuditRecords, query)) {
    assert.ok(!JSON.stringify(records, (_, value) => (typeof value === "bigint" ? 0 : value)).includes(SECRET));
    for (const step of records.flatMap((record) => [record.step, ...record.children])) {
      const place = [step.parentAgent, step.agent].filter(Boolean).join(">");
      steps.push([step.operation, place, ...step.names, step.labels.outcome].filter(Boolean).join(" "));
    }
  }
  return (pattern) => steps.filter((step) => pattern.test(step)).sort();
}

test("parallel agents nest, and each has its own memory, artifact, tool and temp: steps", async () => {
  const work = (name) =>
    tool(`${name}_tool`, async (_, context) => {
      context.state.set(`temp:${name}`, SECRET);
      await context.saveArtifact(`${name}.csv`, { text: SECRET });
      return {};
    });
  const subAgents = ["hotels", "trains"].map((name) =>
    agent(name, new Scripted(call(`${name}_tool`), "Done."), { tools: [adk.PRELOAD_MEMORY, work(name)] }),
  );
  const fan = new adk.ParallelAgent({ name: "fan", subAgents });
  const steps = await traced(new adk.SequentialAgent({ name: "planner", subAgents: [fan] }));

  const places = ["fan>hotels", "fan>trains", "planner", "planner>fan"];
  assert.deepEqual(
    steps(/^agent\./),
    ["end", "start"].flatMap((kind) => places.map((place) => `agent.${kind} ${place}`)),
  );
  for (const name of ["hotels", "trains"]) {
    assert.deepEqual(steps(new RegExp(`^(?!agent|session|final_response|tool.call).*${name}`)), [
      `artifact.save ${name} ${name}.csv`,
      `memory.search ${name}`,
      `memory.search ${name}`,
      `model.call fan>${name} scripted`,
      `model.call fan>${name} scripted`,
      `state.write ${name} temp:${name}`,
      `tool.run fan>${name} ${name}_tool`,
    ]);
  }
});

test("an agent that takes over nests, and a tool that throws is marked", async () => {
  const broken = tool("broken", () => {
    throw new Error(SECRET);
  });
  const subAgents = [agent("hotels", new Scripted(call("broken"), "Sorry."), { tools: [broken] })];
  const model = new Scripted(call("transfer_to_agent", { agentName: "hotels" }));
  const steps = await traced(agent("planner", model, { subAgents }));
  assert.deepEqual(steps(/^(agent.start|tool.run)/), [
    "agent.start planner",
    "agent.start planner>hotels",
    "tool.run planner transfer_to_agent",
    "tool.run planner>hotels broken failed",
  ]);
});

test("a workflow's nodes and agents nest", async () => {
  const save = new adk.FunctionNode("save", ({ invocationContext }, text) =>
    invocationContext.artifactService.saveArtifact({ filename: "plan", artifact: { text } }),
  );
  const inner = new adk.Workflow({ name: "inner", edges: [["START", agent("writer", new Scripted(SECRET))]] });
  const steps = await traced(new adk.Workflow({ name: "outer", edges: [["START", inner, save]] }));
  assert.deepEqual(steps(/^(agent.end|model|artifact)/), [
    "agent.end inner>writer",
    "agent.end outer",
    "agent.end outer>inner",
    "agent.end outer>save",
    "artifact.save plan",
    "model.call inner>writer scripted",
  ]);
});

test("ctxstore trace prints the run as a tree", async () => {
  const search = tool("search", async (_, context) => {
    await context.searchMemory("hotels");
    context.state.set("temp:count", 2);
    return { version: await context.saveArtifact("hotels.csv", { text: SECRET }) };
  });
  const [key, subAgents] = [newKey(), [agent("hotels", new Scripted(call("search"), "Done."), { tools: [search] })]];
  await traced(new adk.SequentialAgent({ name: "planner", subAgents }), key);
  const env = { CTXSTORE_URI: server.uri, CTXSTORE_APP: key.appName, CTXSTORE_USER: key.userId };
  const tree = execFileSync(binary, ["trace", key.sessionId, "--last"], { env, encoding: "utf8" });
  assert.deepEqual(
    tree
      .replace(/ +[\d.]+ m?s$/gm, "")
      .split("\n")
      .slice(1, -1),
    [
      "planner",
      "└─ hotels",
      "   ├─ tool.search",
      "   ├─ memory.search    hits=0",
      "   ├─ artifact.save    name=hotels.csv version=0",
      "   ├─ state.write      key=temp:count",
      "   └─ final_response",
    ],
  );
});

test("a report that gets no answer does not hold the agent up", async () => {
  const [key, config] = [newKey(), services({ uri: server.uri })];
  const plugins = [new TracePlugin(config.sessionService)];
  let reports = 0;
  config.sessionService.client.admin.recordSteps = () => new Promise(() => reports++);
  const slow = tool("slow", () => until("a report", () => reports > 0));
  await say({ ...config, plugins }, agent("guide", new Scripted(call("slow"), "Done."), { tools: [slow] }), key, "Go.");
  assert.equal((await config.sessionService.getSession(key)).events.length, 4);
});

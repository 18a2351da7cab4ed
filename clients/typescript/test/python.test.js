// One session, continued in turns by a Python agent and a TypeScript agent.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import * as adk from "@google/adk";

import { call, lines, newKey, say, Scripted, services, tool } from "./support/agents.js";
import { python, Server } from "./support/server.js";

const server = await Server.start();
after(() => server.stop());

const ours = services({ uri: server.uri });
const turns = (...numbers) => numbers.map((n) => ({ say: `q${n}`, reply: `a${n}` }));
const spoken = (...numbers) => numbers.flatMap((n) => [`user: q${n}`, `model: a${n}`]);

/** Each gives what its model saw last. */
async function inPython(key, plan) {
  const script = fileURLToPath(new URL("support/agent.py", import.meta.url));
  const { stdout } = await promisify(execFile)(python, [script, server.uri, JSON.stringify({ ...key, ...plan })]);
  return lines(JSON.parse(stdout).at(-1));
}

async function inTypeScript(key, n, more, before = []) {
  const model = new Scripted(...before, `a${n}`);
  await say(ours, new adk.LlmAgent({ name: "guide", model, outputKey: "last", ...more }), key, `q${n}`);
  return model.saw;
}

test("each runtime sees the other's turns and tool calls, and TypeScript leaves out what Python rewound", async () => {
  const key = newKey();
  const tools = [tool("find", () => ({ seatCount: 2, first_class: null }))];
  await inTypeScript(key, 1, { tools }, [call("find", { toCity: "Bergen", by_train: true })]);
  const first = [
    "user: q1",
    'model: call find {"toCity":"Bergen","by_train":true}',
    'user: result {"seatCount":2,"first_class":null}',
    "model: a1",
  ];
  const steps = [...turns(2, 3, 4), { rewind_before: "q3" }];
  assert.deepEqual(await inPython(key, { steps }), [...first, ...spoken(2, 3), "user: q4"]);

  assert.deepEqual((await ours.sessionService.getSession(key)).state, { last: "a2" });
  assert.deepEqual(await inTypeScript(key, 5), [...first, ...spoken(2), "user: q5"]);
});

test("TypeScript sees every summary of Python's, folds them into its own, and Python sees that", async () => {
  const key = newKey();
  await inPython(key, { steps: turns(1, 2, 3, 4, 5, 6, 7), compaction: { compaction_interval: 3, overlap_size: 1 } });

  const [merged, ...rest] = await inTypeScript(key, 8);
  assert.match(merged, /Summary one\.[^]*Summary two\./);
  assert.deepEqual(rest, [...spoken(7), "user: q8"]);

  const llm = new Scripted("Summary of all.");
  const summarizer = new adk.LlmSummarizer({ llm });
  const contextCompactors = [
    new adk.TokenBasedContextCompactor({ tokenThreshold: 1, eventRetentionSize: 3, summarizer }),
  ];
  await inTypeScript(key, 9, { contextCompactors });
  assert.match(llm.saw[0], /Summary one\.[^]*Summary two\.[^]*q7[^]*a7/);

  for (const [summary, ...recent] of [
    await inTypeScript(key, 10),
    (await inPython(key, { steps: turns(11) })).slice(0, -2),
  ]) {
    assert.match(summary, /Summary of all\./);
    assert.doesNotMatch(summary, /Summary one/);
    assert.deepEqual(recent, [...spoken(8, 9), "user: q10"]);
  }
});

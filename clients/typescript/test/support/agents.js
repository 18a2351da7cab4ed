import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import * as adk from "@google/adk";
import { ArtifactService, MemoryService, SessionService } from "ctxstore/adk";

adk.setLogLevel(adk.LogLevel.ERROR);

/** A model that gives its replies in order, and keeps the prompts. A reply is text, a part or a whole response. */
export class Scripted extends adk.BaseLlm {
  prompts = [];

  constructor(...replies) {
    super({ model: "scripted" });
    this.replies = replies;
  }

  async *generateContentAsync({ contents, config }) {
    this.prompts.push(structuredClone({ contents, instruction: config?.systemInstruction }));
    assert.ok(this.replies.length > 0, "the script has run out");
    const reply = this.replies.shift();
    yield reply.content ? reply : { content: { role: "model", parts: [toPart(reply)] } };
  }

  /** The last prompt, a line for each part. */
  get saw() {
    return lines(this.prompts.at(-1).contents);
  }
}

export function lines(contents) {
  const line = ({ text, functionCall: call, functionResponse: result }) =>
    text ?? (call ? `call ${call.name} ${JSON.stringify(call.args)}` : `result ${JSON.stringify(result.response)}`);
  return contents.flatMap(({ role, parts }) => parts.map((part) => `${role}: ${line(part)}`));
}

const toPart = (reply) => (typeof reply === "string" ? { text: reply } : reply);

export const call = (name, args = {}) => ({ functionCall: { name, args } });

export const tool = (name, execute, more) => new adk.FunctionTool({ name, description: name, execute, ...more });

export const newKey = () => ({ appName: `app_${randomUUID().slice(0, 8)}`, userId: "ada", sessionId: "trip" });

export const message = (text, more) =>
  adk.createEvent({ author: "user", invocationId: "i", content: { role: "user", parts: [{ text }] }, ...more });

/** What a new process would have. */
export function services(options) {
  return {
    sessionService: new SessionService(options),
    memoryService: new MemoryService(options),
    artifactService: new ArtifactService(options),
  };
}

/** ADK's summaries tell events apart by their millisecond, so this gives each event its own. */
class Pace extends adk.BasePlugin {
  beforeRunCallback = () => sleep(2);
  onEventCallback = () => sleep(2);
}

/** One turn by a new Runner. */
export async function say(config, agent, { appName, userId, sessionId }, text) {
  await config.sessionService.getOrCreateSession({ appName, userId, sessionId });
  const runner = new adk.Runner({ ...config, appName, agent, plugins: [...(config.plugins ?? []), new Pace("pace")] });
  const events = [];
  const newMessage = { role: "user", parts: [toPart(text)] };
  for await (const event of runner.runAsync({ userId, sessionId, newMessage })) {
    assert.equal(event.errorMessage, undefined);
    events.push(event);
  }
  return events;
}

/** As JSON would carry it. */
export const plain = (value) => (value === undefined ? value : JSON.parse(JSON.stringify(value)));

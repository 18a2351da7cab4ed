/** Sends the steps of a run that no service sees, in batches and off the agent's path. Names and times only. */

import type { MessageInitShape } from "@bufbuild/protobuf";
import { getLogger, type Session } from "@google/adk";

import type { Client } from "../client.js";
import type { ReportedStepSchema } from "../gen/ctxstore/admin/v1/admin_pb.js";
import { keyOf, type SessionKey, timestamp } from "./wire.js";

export type Step = Omit<MessageInitShape<typeof ReportedStepSchema>, "$typeName">;

const DELAY_MS = 100;
const TIMEOUT_MS = 3000;
const MAX_BATCH = 1000;
/** Past this many steps that are not yet sent, new ones are dropped. */
const MAX_UNSENT = 10_000;

export class Reporter {
  #waiting = new Map<string, { key: SessionKey; steps: Step[] }>();
  #unsent = 0;
  #timer?: NodeJS.Timeout;
  #sending: Promise<unknown> = Promise.resolve();
  #warned = false;

  constructor(readonly client: Client) {}

  add(session: Session, step: Step): void {
    if (this.#unsent >= MAX_UNSENT) {
      return this.#warn("too many are waiting");
    }
    const key = keyOf({ ...session, sessionId: session.id });
    const name = JSON.stringify(key);
    const batch = this.#waiting.get(name) ?? { key, steps: [] };
    batch.steps.push({ startTime: timestamp(Date.now()), ...step });
    this.#waiting.set(name, batch);
    this.#unsent++;
    // The timer keeps the process alive, so a script that ends without `close` loses nothing.
    this.#timer ??= setTimeout(() => void this.flush(), DELAY_MS);
  }

  /** Never fails: a lost trace must not stop an agent. */
  async flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const sends = [...this.#waiting.values()].map(({ key, steps }) => this.#send(key, steps));
    this.#waiting = new Map();
    this.#sending = Promise.all([this.#sending, ...sends]).then(() => {});
    await this.#sending;
  }

  async #send(key: SessionKey, all: Step[]): Promise<void> {
    while (all.length > 0) {
      const steps = all.splice(0, MAX_BATCH);
      try {
        await this.client.admin.recordSteps({ ...key, steps }, { timeoutMs: TIMEOUT_MS });
        this.#warned = false;
      } catch (error) {
        this.#warn(String(error));
      }
      this.#unsent -= steps.length;
    }
  }

  /** Once for each outage. */
  #warn(why: string): void {
    if (!this.#warned) {
      getLogger().warn(`ctxstore: steps are missing from the trace: ${why}`);
    }
    this.#warned = true;
  }
}

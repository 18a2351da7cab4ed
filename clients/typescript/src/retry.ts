import { setTimeout as sleep } from "node:timers/promises";

import type { DescMethod } from "@bufbuild/protobuf";

import type { Connection } from "./connection.js";
import { Code, CtxstoreError } from "./error.js";
import type { Event } from "./gen/ctxstore/common/v1/event_pb.js";

/** The fields that decide whether a write may be sent twice. */
interface Write {
  requestId?: string;
  save?: Write;
  event?: Event;
  events?: Event[];
}

const READ = /^(Get|List|Search|Load|Download|Watch|Export)/;

/** Writes that the contract calls safe to retry as they are. */
const IDEMPOTENT = new Set([
  "UpdateSession",
  "UpdateCompaction",
  "IngestSession",
  "AddMemories",
  "CorrectMemory",
  "RollBackMemory",
  "DeleteMemory",
  "ForgetMemories",
  "CopyArtifacts",
  "ImportUser",
  "EraseUser",
  "AdvanceErasure",
  "ReleaseSession",
]);

/** Whether a request does no harm if the server has already applied it. An unknown write is taken to do harm. */
export function repeatable(method: DescMethod, request: object): boolean {
  if (READ.test(method.name) || IDEMPOTENT.has(method.name)) {
    return true;
  }
  const { requestId, save, event, events } = request as Write;
  return Boolean(requestId || save?.requestId) || ((event ? [event] : events)?.every(hasId) ?? false);
}

function hasId({ id, adkJson }: Event): boolean {
  try {
    return Boolean(id || (JSON.parse(adkJson) as { id?: string }).id);
  } catch {
    return false;
  }
}

/** The pauses between the attempts at one call. */
export class Backoff {
  #delayMs = 20;
  #outage?: CtxstoreError;

  constructor(
    readonly connection: Connection,
    readonly deadline: number,
    readonly signal?: AbortSignal,
  ) {}

  /** Waits until another attempt is due, or throws `error` if there should be none. */
  async after(error: unknown, isRepeatable: () => boolean): Promise<void> {
    this.signal?.throwIfAborted();
    // A last attempt that had no time left says less than the one before it.
    if (error instanceof CtxstoreError && error.code === Code.DEADLINE_EXCEEDED) {
      throw this.#outage ?? error;
    }
    if (!(error instanceof CtxstoreError && (wasShed(error) || (isPassing(error) && isRepeatable())))) {
      throw error;
    }
    // The wait for a first connection has run out.
    if (!this.connection.reached) {
      throw error;
    }
    const pause = (error.retryAfterMs ?? 0) + this.#delayMs * (0.5 + Math.random() / 2);
    if (Date.now() + pause >= this.deadline) {
      throw error;
    }
    this.#outage = error.code === Code.UNAVAILABLE ? error : undefined;
    this.#delayMs = Math.min(this.#delayMs * 2, 1000);
    await sleep(pause, undefined, { signal: this.signal }).catch(() => this.signal?.throwIfAborted());
  }
}

/** The server turned the call away before it had any effect. */
function wasShed(error: CtxstoreError): boolean {
  return error.code === Code.RESOURCE_EXHAUSTED && error.retryAfterMs !== undefined;
}

/** A connection that breaks in mid-call may also show as a cancellation or as a reset stream. */
export function isPassing({ code, reason, message }: CtxstoreError): boolean {
  return code === Code.UNAVAILABLE || reason === "CANCELLED" || (code === Code.INTERNAL && /RST_STREAM/.test(message));
}

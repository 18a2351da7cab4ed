import { setTimeout as sleep } from "node:timers/promises";

import type { MessageInitShape } from "@bufbuild/protobuf";

import { Code, CtxstoreError } from "./error.js";
import type { Event } from "./gen/ctxstore/common/v1/event_pb.js";
import type * as pb from "./gen/ctxstore/session/v1/session_pb.js";
import { isPassing } from "./retry.js";
import type { CallOptions, Stub } from "./rpc.js";

export type WatchRequest = Omit<MessageInitShape<typeof pb.WatchSessionRequestSchema>, "$typeName">;

const PAUSE_MS = 100;

/** A stream that had started is opened again from its cursor. One that cannot start fails. */
export async function* watch(
  sessions: Stub<typeof pb.SessionService>,
  request: WatchRequest,
  options?: CallOptions,
): AsyncGenerator<Event, void> {
  for (; ; await sleep(PAUSE_MS)) {
    let started = false;
    try {
      for await (const { events, cursor } of sessions.watchSession(request, options)) {
        started = true;
        request = { ...request, afterSequence: 0n, afterCursor: cursor };
        yield* events;
      }
    } catch (error) {
      if (!(started && error instanceof CtxstoreError && isCurable(error))) {
        throw error;
      }
    }
  }
}

/** A new stream has a new connection if need be, and the current token. */
function isCurable(error: CtxstoreError): boolean {
  return isPassing(error) || error.code === Code.UNAUTHENTICATED || error.code === Code.DEADLINE_EXCEEDED;
}

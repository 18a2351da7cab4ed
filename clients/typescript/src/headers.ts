import { AsyncLocalStorage } from "node:async_hooks";

import { Metadata } from "@grpc/grpc-js";
import { isSpanContextValid, trace } from "@opentelemetry/api";

/** The part of an agent's run that a call belongs to, for `ctxstore trace`. */
export interface Run {
  session?: string;
  invocation?: string;
  agent?: string;
}

const current = new AsyncLocalStorage<Run>();

/** Links every call that `work` makes, through any client, to a run. */
export function withRun<T>(run: Run, work: () => T): T {
  return current.run(run, work);
}

/** The credential, the active span and the run. */
export function headers(token: string | undefined): Metadata {
  const headers = new Metadata();
  if (token !== undefined) {
    // gRPC's own complaint would quote the token.
    if (!/^[!-~]+$/.test(token.trim())) {
      throw new TypeError("the token must be one word of printable ASCII");
    }
    headers.set("authorization", `Bearer ${token.trim()}`);
  }
  const span = trace.getActiveSpan()?.spanContext();
  if (span && isSpanContextValid(span)) {
    headers.set("traceparent", `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`);
    const state = span.traceState?.serialize();
    if (state) {
      headers.set("tracestate", state);
    }
  }
  const run = current.getStore();
  for (const name of ["session", "invocation", "agent"] as const) {
    if (run?.[name]) {
      headers.set(`ctxstore-${name}`, encodeURIComponent(run[name].toWellFormed()));
    }
  }
  return headers;
}

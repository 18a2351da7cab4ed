/** ADK's objects as the contract carries them. The server does all translation between runtimes. */

import type { Timestamp } from "@bufbuild/protobuf/wkt";
import { type Event, type Session, State } from "@google/adk";

import { Encoding } from "../gen/ctxstore/common/v1/event_pb.js";
import type * as pb from "../gen/ctxstore/session/v1/session_pb.js";

export const encoding = Encoding.ADK_TYPESCRIPT;

export interface SessionKey {
  app: string;
  user: string;
  session: string;
}

export function keyOf(request: { appName: string; userId: string; sessionId: string }): SessionKey {
  return { app: request.appName, user: request.userId, session: request.sessionId };
}

export function isTemp(key: string): boolean {
  return key.startsWith(State.TEMP_PREFIX);
}

/** Without `temp:` keys. `undefined` becomes null, since JSON would drop it and the old value would stay. */
export function storable(state: Record<string, unknown> = {}): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(state).flatMap(([key, value]) => (isTemp(key) ? [] : [[key, value ?? null]])),
  );
}

export function eventJson(event: Event, category?: string, delta = event.actions?.stateDelta): string {
  const sent = { ...event, actions: { ...event.actions, stateDelta: storable(delta) } };
  if (category) {
    sent.customMetadata = { ...event.customMetadata, category: event.customMetadata?.category ?? category };
  }
  return JSON.stringify(sent);
}

export function toSession(stored: pb.Session, events: Event[] = []): Session {
  return {
    id: stored.id,
    appName: stored.app,
    userId: stored.user,
    state: JSON.parse(stored.state?.json || "{}") as Session["state"],
    events,
    lastUpdateTime: milliseconds(stored.updateTime),
  };
}

export function milliseconds(time: Timestamp | undefined): number {
  return time ? Number(time.seconds) * 1000 + Math.round(time.nanos / 1e6) : 0;
}

/** Keeps a fraction of a millisecond, which Python's events have. */
export function timestamp(ms: number): { seconds: bigint; nanos: number } {
  const seconds = Math.floor(ms / 1000);
  return { seconds: BigInt(seconds), nanos: Math.floor((ms - seconds * 1000) * 1000) * 1000 };
}

/** Makes ADK's events from the server's JSON. This is most of a long session's load, so it avoids `createEvent`. */

import { createEvent, type Event } from "@google/adk";

/** What `isEvent` looks for. */
const BRAND = Object.fromEntries(Object.getOwnPropertySymbols(createEvent()).map((symbol) => [symbol, true]));

/** Fills in what ADK takes for granted, in place. */
export function parseEvent({ adkJson }: { adkJson: string }): Event {
  const event = JSON.parse(adkJson) as Event;
  event.invocationId ??= "";
  event.longRunningToolIds ??= [];
  const actions = (event.actions ??= {} as Event["actions"]);
  actions.stateDelta ??= {};
  actions.artifactDelta ??= {};
  actions.requestedAuthConfigs ??= {};
  actions.requestedToolConfirmations ??= {};
  return Object.assign(event, BRAND);
}

/** A deep copy of parsed JSON that shares its strings, which is quicker than parsing it again. */
export function copy<T>(value: T): T {
  if (typeof value !== "object" || value === null) {
    return value;
  }
  if (Array.isArray(value)) {
    return value.map(copy) as T;
  }
  const made = { ...value };
  for (const key in made) {
    const member = made[key];
    if (typeof member === "object") {
      made[key] = copy(member);
    }
  }
  return made;
}

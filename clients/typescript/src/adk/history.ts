/** Reads a session's events, asking only for those that are new since the last read. */

import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Event, GetSessionConfig } from "@google/adk";

import type { Client } from "../client.js";
import type * as pb from "../gen/ctxstore/session/v1/session_pb.js";
import type { WindowOptionsSchema } from "../gen/ctxstore/session/v1/window_pb.js";
import { pages } from "../pages.js";
import { copy, parseEvent } from "./events.js";
import { encoding, type SessionKey, timestamp } from "./wire.js";

export interface History {
  session: pb.Session;
  /** Oldest first, and the caller's own to change. */
  events: Event[];
}

export type Window = Pick<MessageInitShape<typeof WindowOptionsSchema>, "lastTurns" | "maxTokens" | "stepTurns">;

type Filter = MessageInitShape<typeof pb.EventFilterSchema>;

/** Never changed once it is made, so that reads of one session may overlap. */
interface Cached {
  cursor: string;
  events: Event[];
  bytes: number;
  /** Set, with no events, if this life of the session has a rewind or another runtime's summary. */
  windowedLife?: string;
}

/** What an entry, or an event in it, takes beyond its text. */
const OVERHEAD_BYTES = 256;

/**
 * The cache holds only what the server sent, never what was appended here, so it agrees with the stored form after a
 * redaction. Every read goes to the server, so other writers always show and every read is authorized.
 */
export class Histories {
  /** Least recently used first. */
  readonly #cache = new Map<string, Cached>();
  #bytes = 0;

  constructor(
    readonly client: Client,
    readonly maxBytes: number,
  ) {}

  async whole(key: SessionKey): Promise<History> {
    const name = cacheKey(key);
    try {
      const [history, entry] = await this.#refresh(key, this.#cache.get(name));
      this.#keep(name, entry);
      return history;
    } catch (error) {
      this.#drop(name);
      throw error;
    }
  }

  async filtered(key: SessionKey, { numRecentEvents, afterTimestamp }: GetSessionConfig): Promise<History> {
    const last = numRecentEvents ? BigInt(numRecentEvents) : undefined;
    const reply = await this.#read(key, { last, fromTime: afterTimestamp ? timestamp(afterTimestamp) : undefined });
    if (!reply.needsWindow) {
      return { session: reply.session!, events: reply.events.map(parseEvent) };
    }
    const { session, events } = await this.window(key);
    const recent = events.filter((event) => event.timestamp >= (afterTimestamp ?? 0));
    return { session, events: recent.slice(-(numRecentEvents ?? 0)) };
  }

  /** The server leaves rewound events out, and merges the summaries into the one that this runtime applies. */
  async window(key: SessionKey, options?: Window): Promise<History> {
    let session: pb.Session | undefined;
    const events = [];
    for await (const page of pages(this.client.sessions.getWindow, { ...key, options, encoding })) {
      session ??= page.session;
      for (const event of page.events) {
        events.push(parseEvent(event));
      }
    }
    return { session: session!, events };
  }

  forget(key: SessionKey): void {
    this.#drop(cacheKey(key));
  }

  async #refresh(key: SessionKey, held: Cached | undefined): Promise<[History, Cached]> {
    if (held?.windowedLife) {
      const history = await this.window(key);
      return held.windowedLife === life(history.session) ? [history, held] : this.#refresh(key, undefined);
    }
    const reply = await this.#read(key, { afterCursor: held?.cursor });
    const empty = { cursor: "", events: [], bytes: size(cacheKey(key)) };
    if (reply.needsWindow) {
      return this.#refresh(key, { ...empty, windowedLife: life(reply.session!) });
    }
    const kept: Cached = (!reply.reset && held) || empty;
    const events = kept.events.slice();
    let bytes = kept.bytes;
    for (const event of reply.events) {
      // A replaced event goes on counting, until the entry is dropped.
      bytes += size(event.adkJson);
      events[Number(event.sequence) - 1] = parseEvent(event);
    }
    return [
      { session: reply.session!, events: copy(events) },
      { cursor: reply.cursor, events, bytes },
    ];
  }

  /** Every page as one reply. It stops at a page that needs the window. */
  async #read(key: SessionKey, filter: Filter): Promise<pb.GetSessionResponse> {
    const request = { ...key, filter, encoding };
    const reply = await this.client.sessions.getSession(request);
    while (reply.nextPageToken && !reply.needsWindow) {
      const page = await this.client.sessions.listEvents({ ...request, pageToken: reply.nextPageToken });
      reply.events.push(...page.events);
      reply.nextPageToken = page.nextPageToken;
      reply.needsWindow = page.needsWindow;
    }
    return reply;
  }

  #keep(name: string, entry: Cached): void {
    this.#drop(name);
    if (entry.bytes > this.maxBytes) {
      return;
    }
    this.#cache.set(name, entry);
    this.#bytes += entry.bytes;
    for (const oldest of this.#cache.keys()) {
      if (this.#bytes <= this.maxBytes) {
        break;
      }
      this.#drop(oldest);
    }
  }

  #drop(name: string): void {
    this.#bytes -= this.#cache.get(name)?.bytes ?? 0;
    this.#cache.delete(name);
  }
}

function cacheKey({ app, user, session }: SessionKey): string {
  return JSON.stringify([app, user, session]);
}

/** Differs once a session has been deleted and created again. */
function life({ createTime }: pb.Session): string {
  return `${createTime?.seconds}.${createTime?.nanos}`;
}

/** An estimate of the memory that JSON takes once it is parsed. */
function size(json: string): number {
  return 2 * json.length + OVERHEAD_BYTES;
}

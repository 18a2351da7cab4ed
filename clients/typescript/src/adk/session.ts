import type { MessageInitShape } from "@bufbuild/protobuf";
import * as adk from "@google/adk";

import { Client } from "../client.js";
import { unless } from "../error.js";
import { ReportedStep_Kind as Kind } from "../gen/ctxstore/admin/v1/admin_pb.js";
import type { TtlSchema } from "../gen/ctxstore/common/v1/retention_pb.js";
import type { ClientOptions } from "../settings.js";
import { Histories, type History, type Window } from "./history.js";
import { Reporter } from "./reporter.js";
import { encoding, eventJson, isTemp, keyOf, type SessionKey, storable, toSession } from "./wire.js";

export interface SessionServiceOptions extends ClientOptions {
  /** The policy category of events that name none in `customMetadata.category`. */
  category?: string;
  /** The lifetime of new sessions. */
  ttl?: MessageInitShape<typeof TtlSchema>;
  /** Deleting a session also deletes its artifacts, and the memories that came from it alone. */
  cascade?: boolean;
  /** Load only the context window: `{}` for the summary and the events after it, or limits such as `lastTurns`. */
  window?: Window;
  /** Memory for the events already read, so that a turn fetches only new ones. Default: 128 MiB. */
  cacheBytes?: number;
}

const MAX_PAGE = 1000;

/** ADK's sessions, kept in ctxstore. */
export class SessionService extends adk.BaseSessionService {
  /** For the RPCs that ADK has no method for. */
  readonly client: Client;
  /** @internal */
  readonly reporter: Reporter;
  readonly #options: SessionServiceOptions;
  readonly #histories: Histories;
  /** The last append of each live session, which the next one waits for. */
  readonly #appends = new WeakMap<adk.Session, Promise<unknown>>();
  /** For each live session, an empty state on which ADK notes the order of the writes that were sent. */
  readonly #sent = new WeakMap<adk.Session, adk.Session["state"]>();

  constructor(options: SessionServiceOptions = {}) {
    super();
    this.client = new Client(options);
    this.reporter = new Reporter(this.client);
    this.#options = options;
    this.#histories = new Histories(this.client, options.cacheBytes ?? 128 << 20);
  }

  async createSession({ appName, userId, sessionId = "", state }: adk.CreateSessionRequest): Promise<adk.Session> {
    const key = keyOf({ appName, userId, sessionId });
    const stateJson = JSON.stringify(storable(state));
    return toSession(await this.client.sessions.createSession({ ...key, stateJson, ttl: this.#options.ttl, encoding }));
  }

  async getSession(request: adk.GetSessionRequest): Promise<adk.Session | undefined> {
    const history = await unless("SESSION_NOT_FOUND", this.#read(keyOf(request), request.config));
    return history && toSession(history.session, history.events);
  }

  /** Unlike ADK's own, it succeeds for every worker that races to create the session. */
  override async getOrCreateSession(request: adk.CreateSessionRequest): Promise<adk.Session> {
    return (await unless("SESSION_EXISTS", super.getOrCreateSession(request))) ?? super.getOrCreateSession(request);
  }

  async listSessions(request: adk.ListSessionsRequest): Promise<adk.ListSessionsResponse> {
    const { appName, userId, limit, offset = 0, page, order } = request;
    const skip = limit !== undefined && page !== undefined ? (page - 1) * limit : offset;
    const wanted = limit ?? Infinity;
    const query = { app: appName, user: userId, byId: !order, newestFirst: order === "desc", includeState: true };

    const sessions: adk.Session[] = [];
    let totalItems = 0;
    let pageToken = "";
    do {
      // A page size of 0 would mean the default.
      const pageSize = Math.max(1, Math.min(wanted - sessions.length, MAX_PAGE));
      const paging = { skip: BigInt(skip), pageSize, pageToken, includeTotal: !pageToken };
      const reply = await this.client.sessions.listSessions({ ...query, ...paging, encoding });
      sessions.push(...reply.sessions.slice(0, wanted).map((session) => toSession(session)));
      totalItems ||= Number(reply.totalSize);
      pageToken = reply.nextPageToken;
    } while (pageToken && sessions.length < wanted);

    if (limit === undefined) {
      return { sessions, page: 1, limit: totalItems, totalItems, totalPages: Math.min(totalItems, 1) };
    }
    const totalPages = limit && Math.ceil(totalItems / limit);
    return { sessions, page: page ?? (limit && Math.floor(skip / limit)) + 1, limit, totalItems, totalPages };
  }

  async deleteSession(request: adk.DeleteSessionRequest): Promise<void> {
    this.#histories.forget(keyOf(request));
    await this.client.sessions.deleteSession({ ...keyOf(request), cascade: this.#options.cascade });
  }

  /** The live session changes only once the event is stored, and in the order of storing. */
  override async appendEvent({ session, event }: adk.AppendEventRequest): Promise<adk.Event> {
    if (event.partial) {
      return event;
    }
    const key = keyOf({ ...session, sessionId: session.id });
    const append = async () => {
      const adkJson = eventJson(event, this.#options.category, await this.#currentWrites(session, event));
      // In this runtime a repeated id replaces its event, and no writer is ever stale.
      await this.client.sessions.appendEvent({ ...key, event: { adkJson }, replace: true, encoding }).catch((error) => {
        this.#sent.delete(session);
        throw error;
      });
      this.#applyTemp(session, event);
      session.lastUpdateTime = event.timestamp;
      return super.appendEvent({ session, event });
    };
    const appended = this.#appends.get(session)?.then(append, append) ?? append();
    this.#appends.set(session, appended);
    return appended;
  }

  /** Sends the steps that are still waiting, and closes the connection. */
  async close(): Promise<void> {
    await this.reporter.flush();
    this.client.close();
  }

  #read(key: SessionKey, config: adk.GetSessionConfig = {}): Promise<History> {
    // In this runtime, 0 means no filter.
    if (config.numRecentEvents || config.afterTimestamp) {
      return this.#histories.filtered(key, config);
    }
    const { window } = this.#options;
    return window ? this.#histories.window(key, window) : this.#histories.whole(key);
  }

  /** The event's delta, without the keys that a parallel agent wrote later but appended sooner. */
  async #currentWrites(session: adk.Session, event: adk.Event): Promise<Record<string, unknown>> {
    const state = this.#sent.get(session) ?? {};
    this.#sent.set(session, state);
    // ADK's append replaces the delta of the event that it is given.
    const copy = { ...event, actions: { ...event.actions } };
    await super.appendEvent({ session: { ...session, state, events: [] }, event: copy });
    const writes = { ...state };
    for (const key in writes) {
      delete state[key];
    }
    return writes;
  }

  /** Reports the names of `temp:` keys, and keeps their values for the rest of the invocation. */
  #applyTemp(session: adk.Session, event: adk.Event): void {
    const delta = event.actions?.stateDelta ?? {};
    const names = Object.keys(delta).filter(isTemp);
    if (names.length === 0) {
      return;
    }
    // An `outputKey` is only in the delta of a message. A tool's write is live already, and may have been overtaken.
    const isMessage = event.content?.parts?.some((part) => part.text);
    for (const name of names.filter((name) => isMessage || !(name in session.state))) {
      session.state[name] = delta[name];
    }
    const agent = event.author === "user" ? undefined : event.author;
    this.reporter.add(session, { kind: Kind.TEMP_STATE_WRITE, invocation: event.invocationId, agent, names });
  }
}

import type { MessageInitShape } from "@bufbuild/protobuf";
import type * as adk from "@google/adk";

import { Client } from "../client.js";
import type * as pb from "../gen/ctxstore/memory/v1/memory_pb.js";
import type { ClientOptions } from "../settings.js";
import { encoding, eventJson, keyOf, milliseconds } from "./wire.js";

export interface MemoryServiceOptions extends ClientOptions {
  /** The policy category of new memories. */
  category?: string;
  /** How sessions are remembered. */
  ingest?: Pick<MessageInitShape<typeof pb.IngestOptionsSchema>, "mode" | "metadata" | "ttl" | "toolResults">;
  /** How they are searched. By default a search gives the best 10. */
  search?: Pick<MessageInitShape<typeof pb.SearchMemoriesRequestSchema>, "filter" | "limit" | "maxTokens" | "userOnly">;
}

/** In characters. Well under the server's limits on a message's size and on its number of events. */
const BATCH_LENGTH = 4 << 20;

/** ADK's memory, kept in ctxstore. */
export class MemoryService implements adk.BaseMemoryService {
  /** For the RPCs that ADK has no method for. */
  readonly client: Client;
  readonly #options: MemoryServiceOptions;

  constructor(options: MemoryServiceOptions = {}) {
    this.client = new Client(options);
    this.#options = options;
  }

  /** An event is taken once, so a session may be added after every turn. */
  async addSessionToMemory(session: adk.Session): Promise<void> {
    const { category, ingest } = this.#options;
    const request = { ...keyOf({ ...session, sessionId: session.id }), options: { ...ingest, category }, encoding };
    for (const events of batches([...session.events])) {
      await this.client.memories.ingestEvents({ ...request, events });
    }
  }

  async searchMemory({ appName, userId, query }: adk.SearchMemoryRequest): Promise<adk.SearchMemoryResponse> {
    const { hits } = await this.client.memories.searchMemories({
      ...this.#options.search,
      app: appName,
      user: userId,
      query,
    });
    return { memories: hits.map((hit) => toEntry(hit.memory!)) };
  }

  close(): void {
    this.client.close();
  }
}

function* batches(events: adk.Event[]): Generator<{ adkJson: string }[]> {
  let batch = [];
  let length = 0;
  for (const event of events) {
    const adkJson = eventJson(event);
    if (length > 0 && length + adkJson.length > BATCH_LENGTH) {
      yield batch;
      batch = [];
      length = 0;
    }
    batch.push({ adkJson });
    length += adkJson.length;
  }
  if (length > 0) {
    yield batch;
  }
}

function toEntry({ text, textJson, role, author, time }: pb.Memory): adk.MemoryEntry {
  return {
    content: { role: role || "user", parts: [{ text: textJson ? (JSON.parse(textJson) as string) : text }] },
    author: author || undefined,
    timestamp: new Date(milliseconds(time)).toISOString(),
  };
}

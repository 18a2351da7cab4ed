import { load, type LoadRequest, save, type SaveRequest } from "./artifacts.js";
import { Connection } from "./connection.js";
import { AdminService } from "./gen/ctxstore/admin/v1/admin_pb.js";
import { ArtifactService } from "./gen/ctxstore/artifact/v1/artifact_pb.js";
import type { LoadArtifactResponse, SaveArtifactResponse } from "./gen/ctxstore/artifact/v1/artifact_pb.js";
import type { Event } from "./gen/ctxstore/common/v1/event_pb.js";
import { MemoryService } from "./gen/ctxstore/memory/v1/memory_pb.js";
import { SessionService } from "./gen/ctxstore/session/v1/session_pb.js";
import { type CallOptions, type Stub, stub } from "./rpc.js";
import { type ClientOptions, endpoint, type Home } from "./settings.js";
import { watch, type WatchRequest } from "./watch.js";

/**
 * Every RPC of ctxstore. Nothing is opened until the first call.
 *
 * ```ts
 * const client = new Client({ uri: "ctxstore://127.0.0.1:7410" });
 * const session = await client.sessions.createSession({ app: "travel", user: "ada" });
 * ```
 */
export class Client {
  readonly sessions: Stub<typeof SessionService>;
  readonly memories: Stub<typeof MemoryService>;
  readonly artifacts: Stub<typeof ArtifactService>;
  /** At the session service's address, which answers for all three. */
  readonly admin: Stub<typeof AdminService>;
  readonly #connections = new Map<string, Connection>();

  constructor(options: ClientOptions = {}) {
    this.sessions = stub(SessionService, this.#connection(options, "session"));
    this.memories = stub(MemoryService, this.#connection(options, "memory"));
    this.artifacts = stub(ArtifactService, this.#connection(options, "artifact"));
    this.admin = stub(AdminService, this.#connection(options, "session"));
  }

  /** `artifacts.saveArtifact` for content of any size. */
  saveArtifact(request: SaveRequest, options?: CallOptions): Promise<SaveArtifactResponse> {
    return save(this.artifacts, request, options);
  }

  /** `artifacts.loadArtifact` for content of any size. */
  loadArtifact(request: LoadRequest, options?: CallOptions): Promise<LoadArtifactResponse> {
    return load(this.artifacts, request, options);
  }

  /** `sessions.watchSession` that carries on across restarts and expired tokens, with no gap or repeat. */
  watchSession(request: WatchRequest, options?: CallOptions): AsyncGenerator<Event, void> {
    return watch(this.sessions, request, options);
  }

  close(): void {
    this.#connections.forEach((connection) => connection.close());
  }

  #connection(options: ClientOptions, home: Home): Connection {
    const found = endpoint(options, home);
    const key = `${Boolean(found.tls)} ${found.address}`;
    const connection = this.#connections.get(key) ?? new Connection(found);
    this.#connections.set(key, connection);
    return connection;
  }
}

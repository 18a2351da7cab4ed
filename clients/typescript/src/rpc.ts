/** Turns a generated service into methods with deadlines, headers and safe retries. */

import { randomUUID } from "node:crypto";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import type { DescMessage, DescMethod, DescService, Message, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type * as grpc from "@grpc/grpc-js";

import type { Connection } from "./connection.js";
import { Code, CtxstoreError, fromStatus } from "./error.js";
import { headers } from "./headers.js";
import { Backoff, repeatable } from "./retry.js";

export interface CallOptions {
  /** In place of the client's `timeoutMs`. */
  timeoutMs?: number;
  /** Cancels the call, which then fails with the signal's reason. */
  signal?: AbortSignal;
}

type Many<T> = Iterable<T> | AsyncIterable<T>;

type Method<I, O, Kind> = Kind extends "server_streaming"
  ? (request: I, options?: CallOptions) => AsyncGenerator<O, void>
  : Kind extends "client_streaming"
    ? (requests: Many<I>, options?: CallOptions) => Promise<O>
    : (request: I, options?: CallOptions) => Promise<O>;

/** One method for each RPC of a service. */
export type Stub<S extends DescService> = {
  [Name in keyof S["method"]]: Method<
    MessageInitShape<S["method"][Name]["input"]>,
    MessageShape<S["method"][Name]["output"]>,
    S["method"][Name]["methodKind"]
  >;
};

type Init = MessageInitShape<DescMessage>;

/** A healthy watch may send nothing for this long. */
const WATCH_SILENCE_MS = 15_000;

export function stub<S extends DescService>(service: S, connection: Connection): Stub<S> {
  const methods = service.methods.map((method) => {
    const rpc = new Rpc(method, connection);
    const calls = { unary: rpc.unary.bind(rpc), server_streaming: rpc.download.bind(rpc) };
    return [method.localName, calls[method.methodKind as keyof typeof calls] ?? rpc.upload.bind(rpc)];
  });
  return Object.fromEntries(methods) as Stub<S>;
}

class Rpc {
  readonly #path: string;

  constructor(
    readonly method: DescMethod,
    readonly connection: Connection,
  ) {
    this.#path = `/${method.parent.typeName}/${method.name}`;
  }

  async unary(init: Init, options: CallOptions = {}): Promise<Message> {
    const request = prepare(this.method.input, init);
    const bytes = this.#encode(request);
    for (const backoff = this.#backoff(options); ;) {
      const [client, metadata] = await this.#connect(backoff);
      try {
        return await new Promise<Message>((resolve, reject) => {
          const { deadline } = backoff;
          const call = client.makeUnaryRequest(
            this.#path,
            same,
            this.#decode,
            bytes,
            metadata,
            { deadline },
            (e, r) => {
              release();
              return e ? reject(fromStatus(e)) : resolve(r!);
            },
          );
          const release = cancelOn(options.signal, call);
        });
      } catch (error) {
        await backoff.after(error, () => repeatable(this.method, request));
      }
    }
  }

  /** It is tried again only until its first message has arrived. */
  async *download(init: Init, options: CallOptions = {}): AsyncGenerator<Message, void> {
    const request = prepare(this.method.input, init);
    const bytes = this.#encode(request);
    const stallMs = this.#timeout(options) + (this.method.name === "WatchSession" ? WATCH_SILENCE_MS : 0);
    for (const backoff = this.#backoff(options); ;) {
      const [client, metadata] = await this.#connect(backoff);
      const call = client.makeServerStreamRequest(this.#path, same, this.#decode, bytes, metadata);
      // Cancelling is an error too, and it may come when nothing reads any more.
      call.on("error", () => {});
      const release = cancelOn(options.signal, call);
      const stall = new Stall(call, stallMs);
      let started = false;
      try {
        for await (const message of call) {
          started = true;
          stall.pause();
          yield message as Message;
          stall.restart();
        }
        return;
      } catch (error) {
        const failure = stall.error ?? fromStatus(error as grpc.ServiceError);
        if (started) {
          options.signal?.throwIfAborted();
          throw failure;
        }
        await backoff.after(failure, () => repeatable(this.method, request));
      } finally {
        stall.pause();
        release();
        call.cancel();
      }
    }
  }

  /** Only an array can be sent again. */
  async upload(inits: Many<Init>, options: CallOptions = {}): Promise<Message> {
    const requests = Array.isArray(inits) && (inits as Init[]).map((init) => prepare(this.method.input, init));
    for (const backoff = this.#backoff(options); ;) {
      const [client, metadata] = await this.#connect(backoff);
      try {
        return await this.#send(client, metadata, requests || inits, options);
      } catch (error) {
        if (!requests) {
          options.signal?.throwIfAborted();
          throw error;
        }
        await backoff.after(error, () => repeatable(this.method, requests[0] ?? {}));
      }
    }
  }

  #send(client: grpc.Client, metadata: grpc.Metadata, inits: Many<Init>, options: CallOptions): Promise<Message> {
    return new Promise((resolve, reject) => {
      const call = client.makeClientStreamRequest(this.#path, same, this.#decode, metadata, (error, reply) => {
        stall.pause();
        release();
        call.destroy();
        return error ? reject(stall.error ?? fromStatus(error)) : resolve(reply!);
      });
      const release = cancelOn(options.signal, call);
      const stall = new Stall(call, this.#timeout(options));
      const encode = (init: Init) => this.#encode(prepare(this.method.input, init));
      async function* encoded() {
        try {
          for await (const init of inits) {
            if (call.destroyed) {
              return;
            }
            stall.restart();
            yield encode(init);
          }
        } catch (error) {
          // The source's own error says more than the cancellation would.
          reject(error instanceof Error ? error : new Error(String(error)));
          call.cancel();
        }
      }
      // The call's status settles the promise, so a stream that it cut short adds nothing.
      pipeline(encoded, call as Writable).catch(() => {});
    });
  }

  async #connect({ deadline, signal }: Backoff): Promise<[grpc.Client, grpc.Metadata]> {
    const metadata = headers(await this.connection.endpoint.token?.());
    return [await this.connection.ready(deadline, signal), metadata];
  }

  #timeout(options: CallOptions): number {
    return options.timeoutMs ?? this.connection.endpoint.timeoutMs;
  }

  #backoff(options: CallOptions): Backoff {
    return new Backoff(this.connection, Date.now() + this.#timeout(options), options.signal);
  }

  #encode(request: Message): Buffer {
    const bytes = toBinary(this.method.input, request);
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  }

  readonly #decode = (bytes: Buffer): Message => fromBinary(this.method.output, bytes);
}

const same = (bytes: Buffer) => bytes;

/** Checks a request's names, and gives it the id that makes a retry safe. */
function prepare(schema: DescMessage, init: Init): Message {
  const request: Record<string, unknown> = { ...init };
  for (const name of ["app", "user", "session", "newSession", "name", "id"]) {
    const value = request[name];
    // UTF-8 would turn every lone surrogate into U+FFFD, and so two users into one.
    if (typeof value === "string" && !value.isWellFormed()) {
      throw new CtxstoreError(Code.INVALID_ARGUMENT, "INVALID_FIELD", `${name}: has a lone surrogate`);
    }
  }
  if (schema.field.requestId) {
    request.requestId ||= randomUUID();
  }
  // A request id needs the new session's id beside it.
  if (schema.name === "CreateSessionRequest") {
    request.session ||= randomUUID();
  } else if (schema.name === "ForkSessionRequest") {
    request.newSession ||= randomUUID();
  }
  if (schema.name === "UploadArtifactRequest" && request.save) {
    request.save = prepare(schema.field.save!.message!, request.save as Init);
  }
  return create(schema, request);
}

/** Returns what stops listening to the signal. */
function cancelOn(signal: AbortSignal | undefined, call: grpc.Call): () => void {
  const cancel = () => call.cancel();
  signal?.addEventListener("abort", cancel);
  return () => signal?.removeEventListener("abort", cancel);
}

/** Cancels a stream that makes no progress. A whole stream has no deadline, since it may be of any size. */
class Stall {
  error?: CtxstoreError;
  #timer?: NodeJS.Timeout;

  constructor(
    readonly call: grpc.Call,
    readonly limitMs: number,
  ) {
    this.restart();
  }

  restart(): void {
    this.pause();
    // Node would fire a longer timer at once.
    if (this.limitMs < 2 ** 31) {
      this.#timer = setTimeout(() => {
        this.error = new CtxstoreError(Code.DEADLINE_EXCEEDED, "DEADLINE_EXCEEDED", "the stream stalled");
        this.call.cancel();
      }, this.limitMs);
    }
  }

  pause(): void {
    clearTimeout(this.#timer);
  }
}

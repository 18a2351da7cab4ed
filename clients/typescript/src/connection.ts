import { isDeepStrictEqual } from "node:util";

import * as grpc from "@grpc/grpc-js";

import type { Endpoint, Pems } from "./settings.js";

/** A server that has never answered is more likely a wrong address than a restart. */
const FIRST_CONNECT_MS = 3000;

const CHANNEL: grpc.ChannelOptions = {
  // The server bounds its replies.
  "grpc.max_receive_message_length": -1,
  "grpc-node.flow_control_window": 8 << 20,
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 1000,
  "grpc.dns_min_time_between_resolutions_ms": 1000,
  "grpc.keepalive_time_ms": 30_000,
  "grpc.keepalive_timeout_ms": 10_000,
  "grpc.service_config_disable_resolution": 1,
  "grpc.enable_channelz": 0,
};

/** A connection to one address. It opens on first use, and an idle one does not keep the process alive. */
export class Connection {
  #client?: grpc.Client;
  #pems?: Pems;
  #reached = false;

  constructor(readonly endpoint: Endpoint) {}

  /** Whether it has ever been open. */
  get reached(): boolean {
    return this.#reached;
  }

  /**
   * Waits for the connection, so that even a call that cannot be repeated rides out a restart.
   *
   * It gives up a little before `deadline`, and leaves it to the call to fail with the cause.
   */
  async ready(deadline: number, signal?: AbortSignal): Promise<grpc.Client> {
    const patience = (deadline - Date.now()) * 0.9;
    const until = Date.now() + (this.#reached ? patience : Math.min(patience, FIRST_CONNECT_MS));
    let client = this.#client ?? this.#open();
    for (;;) {
      signal?.throwIfAborted();
      if (client.getChannel().getConnectivityState(false) === grpc.connectivityState.READY) {
        this.#reached = true;
        return client;
      }
      client = this.#open();
      if (Date.now() >= until) {
        return client;
      }
      await new Promise((wake) => client.waitForReady(Math.min(until, Date.now() + 100), wake));
      client = this.#client ?? this.#open();
    }
  }

  /** Keeps the channel unless a PEM file has changed, so that a new connection has the current certificate. */
  #open(): grpc.Client {
    const { address, tls } = this.endpoint;
    const pems = tls?.();
    if (!this.#client || !isDeepStrictEqual(pems, this.#pems)) {
      const credentials = pems ? grpc.credentials.createSsl(...pems) : grpc.credentials.createInsecure();
      const loopback = /^(localhost|127\.[\d.]+|\[::1\]):/.test(address);
      this.#client?.close();
      this.#client = new grpc.Client(`dns:${address}`, credentials, {
        ...CHANNEL,
        "grpc.enable_http_proxy": loopback ? 0 : 1,
      });
      this.#pems = pems;
    }
    return this.#client;
  }

  /** Calls in flight finish. A later call connects again. */
  close(): void {
    this.#client?.close();
    this.#client = undefined;
  }
}

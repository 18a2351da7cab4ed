import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../../../..", import.meta.url));
export const binary = process.env.CTXSTORE_BIN ?? join(root, "target/debug/ctxstore");
export const python = process.env.CTXSTORE_PYTHON ?? "python3";

// Nothing in the developer's own environment may point a test at another store or collector.
for (const name of Object.keys(process.env).filter((name) => /^(CTXSTORE|OTEL)_/.test(name))) {
  delete process.env[name];
}

/** A folder that PostgreSQL's own account can pass through, which it needs when the tests run as root. */
export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), "ctxstore-ts-"));
  chmodSync(dir, 0o755);
  return dir;
}

/** The real binary, with a database of its own. */
export class Server {
  address = "127.0.0.1:0";

  /** `settings` may be a function of the server's folder. */
  static async start(settings = {}) {
    const server = new Server();
    server.dir = scratch();
    server.settings = typeof settings === "function" ? settings(server.dir) : settings;
    await server.resume();
    return server;
  }

  get uri() {
    return `ctxstore://${this.address}`;
  }

  async resume() {
    const args = ["dev", "--data-dir", join(this.dir, "data"), "--listen", this.address];
    this.process = spawn(binary, args, { env: { ...process.env, CTXSTORE_EMBEDDINGS: "off", ...this.settings } });
    this.exited = once(this.process, "exit");
    let log = "";
    this.process.stderr.on("data", (text) => (log += text));
    for await (const line of createInterface(this.process.stdout)) {
      const found = /listening on (\S+)/.exec(line);
      if (found) {
        this.address = found[1];
        this.process.stdout.resume();
        return;
      }
    }
    await this.exited;
    throw new Error(`ctxstore did not start:\n${log}`);
  }

  async halt() {
    this.process.kill("SIGTERM");
    await this.exited;
  }

  async stop() {
    await this.halt();
    rmSync(this.dir, { recursive: true });
  }
}

/** Gives the first truthy result of `check`. */
export async function until(what, check) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(50)) {
    const result = await check();
    if (result) {
      return result;
    }
  }
  throw new Error(`gave up waiting for ${what}`);
}

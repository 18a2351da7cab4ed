import { readFileSync } from "node:fs";

export interface ClientOptions {
  /** `ctxstore://host:port`, or `ctxstores://host:port` for TLS. Default: `CTXSTORE_URI`, then the local `dev`. */
  uri?: string;
  /** For a service at its own address. Default: `uri`, then `CTXSTORE_SESSION_URI`. */
  sessionUri?: string;
  /** Default: `uri`, then `CTXSTORE_MEMORY_URI`. */
  memoryUri?: string;
  /** Default: `uri`, then `CTXSTORE_ARTIFACT_URI`. */
  artifactUri?: string;
  /** An API key or a JWT, or a function that is asked for one on every call. Default: `CTXSTORE_TOKEN`. */
  token?: string | (() => string | Promise<string>);
  /** A file with the token, which may be rotated. Default: `CTXSTORE_TOKEN_FILE`. */
  tokenFile?: string;
  /** The authorities to trust, as PEM. Default: `CTXSTORE_CA_FILE`, then Node's own. */
  caFile?: string;
  /** For mutual TLS. Default: `CTXSTORE_CLIENT_CERT_FILE`. */
  clientCertFile?: string;
  /** Default: `CTXSTORE_CLIENT_KEY_FILE`. */
  clientKeyFile?: string;
  /** How long a call may take, retries included, and how long a stream may stall. Default: 30,000. */
  timeoutMs?: number;
}

export type Home = "session" | "memory" | "artifact";

export interface Endpoint {
  /** `host:port` */
  address: string;
  /** Reads the PEM files as they are now. Unset without TLS. */
  tls?: () => Pems;
  token?: () => string | Promise<string>;
  timeoutMs: number;
}

export type Pems = [ca: Buffer | null, key: Buffer | null, cert: Buffer | null];

const TOKEN_FILE_FRESH_MS = 1000;

function env(name: string): string | undefined {
  return process.env[`CTXSTORE_${name}`]?.trim() || undefined;
}

/** Where one service is, and how to call it. Options come before the environment. */
export function endpoint(options: ClientOptions, home: Home): Endpoint {
  const given = options[`${home}Uri`] ?? options.uri;
  const uri = given ?? env(`${home.toUpperCase()}_URI`) ?? env("URI") ?? "ctxstore://127.0.0.1:7410";
  const found = /^ctxstore(s?):\/\/([\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?\/?$/i.exec(uri.trim());
  if (!found) {
    // The URI is not quoted, since it may hold a password.
    throw new TypeError(`the ${home} service's URI must be ctxstore://host:port, or ctxstores://host:port for TLS`);
  }
  const [, secure, host, port = "7410"] = found;
  if (!secure && (options.caFile ?? options.clientCertFile)) {
    throw new TypeError("TLS files were given with a ctxstore:// URI; use ctxstores://");
  }
  return {
    address: `${host}:${port}`,
    tls: secure ? tls(options) : undefined,
    token: token(options),
    timeoutMs: options.timeoutMs ?? 30_000,
  };
}

function tls(options: ClientOptions): () => Pems {
  const ca = options.caFile ?? env("CA_FILE");
  const cert = options.clientCertFile ?? env("CLIENT_CERT_FILE");
  const key = options.clientKeyFile ?? env("CLIENT_KEY_FILE");
  if (!cert !== !key) {
    throw new TypeError("mutual TLS needs both a client certificate file and a client key file");
  }
  const read = (path?: string) => (path ? readFileSync(path) : null);
  return () => [read(ca), read(key), read(cert)];
}

function token(options: ClientOptions): Endpoint["token"] {
  const given = options.token ?? (options.tokenFile ? undefined : env("TOKEN"));
  if (given) {
    return typeof given === "string" ? () => given : given;
  }
  const path = options.tokenFile ?? env("TOKEN_FILE");
  if (!path) {
    return undefined;
  }
  let text = "";
  let readAt = -Infinity;
  return () => {
    if (performance.now() - readAt > TOKEN_FILE_FRESH_MS) {
      text = readFileSync(path, "utf8");
      readAt = performance.now();
    }
    return text;
  };
}

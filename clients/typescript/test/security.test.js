import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, copyFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { Client, Code } from "ctxstore";

import { binary, scratch, Server, until } from "./support/server.js";

const dir = scratch();
const path = (name) => join(dir, name);

/** Makes NAME.pem and NAME.key: an authority, or with `issuer` a certificate for `names`. */
function certificate(name, issuer, names) {
  const args = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`;
  const signed = ` -CA ${issuer}.pem -CAkey ${issuer}.key -addext basicConstraints=CA:FALSE -addext subjectAltName=${names}`;
  const all = `${args} -keyout ${name}.key -out ${name}.pem${issuer ? signed : ""}`;
  execFileSync("openssl", all.split(" "), { cwd: dir, stdio: "pipe" });
}

function apiKey(name, ...more) {
  const args = ["key", "api", "--name", name, "--file", path("keys.yaml"), ...more];
  return execFileSync(binary, args, { encoding: "utf8", stdio: "pipe" }).trim();
}

certificate("ca");
certificate("other-ca");
certificate("server", "ca", "DNS:localhost,IP:127.0.0.1");
certificate("agent", "ca", "URI:spiffe://example.org/agent");
certificate("stranger", "other-ca", "URI:spiffe://example.org/agent");
const [token, bobsToken] = [apiKey("backend"), apiKey("bob", "--user", "bob")];
appendFileSync(
  path("keys.yaml"),
  '- {name: agent, spiffe: "spiffe://example.org/agent", tenant: default, apps: [travel], rights: {session: read}}\n',
);

const server = await Server.start({
  CTXSTORE_API_KEYS_FILE: path("keys.yaml"),
  CTXSTORE_TLS_CERT_FILE: path("server.pem"),
  CTXSTORE_TLS_KEY_FILE: path("server.key"),
  CTXSTORE_SPIFFE_BUNDLE_FILE: path("ca.pem"),
});
after(async () => {
  await server.stop();
  rmSync(dir, { recursive: true });
});

const uri = `ctxstores://${server.address}`;
const connect = (options) => new Client({ uri, caFile: path("ca.pem"), ...options });
const list = (client, options) => client.sessions.listSessions({ app: "travel", user: "ada" }, options);
const code = (call) =>
  call.then(
    () => Code.OK,
    (error) => error.code,
  );

test("a token over TLS gets what it is entitled to", async () => {
  const tokens = [token, async () => token, bobsToken, "wrong", undefined];
  assert.deepEqual(await Promise.all(tokens.map((token) => code(list(connect({ token }))))), [
    Code.OK,
    Code.OK,
    Code.PERMISSION_DENIED,
    Code.UNAUTHENTICATED,
    Code.UNAUTHENTICATED,
  ]);
});

test("a token file may be saved by any editor, and rotated", async () => {
  writeFileSync(path("token"), bobsToken);
  Object.assign(process.env, { CTXSTORE_TOKEN_FILE: path("token"), CTXSTORE_CA_FILE: path("ca.pem") });
  const client = new Client({ uri: uri.replace("127.0.0.1", "localhost") });
  delete process.env.CTXSTORE_TOKEN_FILE;
  delete process.env.CTXSTORE_CA_FILE;
  assert.equal(await code(list(client)), Code.PERMISSION_DENIED);
  writeFileSync(path("token"), `\ufeff${token}\r\n\r\n`);
  await until("the new token", async () => (await code(list(client))) === Code.OK);
});

test("a malformed token is refused without being quoted", async () => {
  await assert.rejects(list(connect({ token: "hunter2\nx" })), {
    message: "the token must be one word of printable ASCII",
  });
});

test("a client certificate is an identity, and a renewed one is picked up", async () => {
  const use = (name) => ["pem", "key"].forEach((kind) => copyFileSync(path(`${name}.${kind}`), path(`own.${kind}`)));
  const client = connect({ clientCertFile: path("own.pem"), clientKeyFile: path("own.key") });
  use("stranger");
  await assert.rejects(list(client, { timeoutMs: 1000 }), { name: "CtxstoreError" });
  use("agent");
  assert.equal(await code(list(client)), Code.OK);
  assert.equal(await code(client.sessions.createSession({ app: "travel", user: "ada" })), Code.PERMISSION_DENIED);
});

test("a server that the authority does not vouch for is refused, with the cause", async () => {
  await assert.rejects(list(connect({ token, caFile: path("other-ca.pem") })), /certificate/);
});

test("TLS settings that cannot take effect are refused", () => {
  assert.throws(() => connect({ uri: server.uri }), /use ctxstores:/);
  assert.throws(() => connect({ clientCertFile: path("agent.pem") }), /needs both/);
});

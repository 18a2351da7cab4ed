import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { root, scratch, Server } from "./support/server.js";

const source = join(root, "clients/typescript");
const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd })).stdout;

test("the packed client installs without ADK, and the manual's examples type-check and run", async (t) => {
  const [dir, server] = [scratch(), await Server.start()];
  t.after(() => server.stop());
  t.after(() => rmSync(dir, { recursive: true }));

  // `npm test` has built it, and the other tests are using that build.
  const packed = (await run(source, "npm", "pack", "--ignore-scripts", "--pack-destination", dir)).trim();
  writeFileSync(join(dir, "package.json"), '{"type": "module"}');
  await run(dir, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", "--ignore-scripts", `./${packed}`);
  assert.ok(!existsSync(join(dir, "node_modules/@google/adk")));

  const manual = readFileSync(join(root, "docs/typescript.md"), "utf8");
  const [withAdk, example] = [...manual.matchAll(/```ts\n([^]*?)```/g)].map(([, code]) => code);
  const misuse = "// @ts-expect-error There is no such field.\nvoid (() => client.sessions.getSession({ sesion: 1 }));";
  writeFileSync(join(dir, "main.ts"), `${example}\n${misuse}\n`);
  const tsc = join(source, "node_modules/typescript/bin/tsc");
  const compile = (file) => run(dir, process.execPath, tsc, "--strict", "--skipLibCheck", "--module", "nodenext", file);
  await compile("main.ts");

  // It also shows that an open client lets the process end.
  const output = await run(dir, "env", `CTXSTORE_URI=${server.uri}`, process.execPath, "main.js");
  assert.equal(output, "{ city: 'Bergen' }\n1n user\n");

  mkdirSync(join(dir, "node_modules/@google"));
  symlinkSync(join(source, "node_modules/@google/adk"), join(dir, "node_modules/@google/adk"));
  const load = 'runner.sessionService.getSession({ appName: "travel", userId: "ada", sessionId: "trip" })';
  const agent = `${withAdk}\nconsole.log((await ${load})?.events[0]?.content?.parts?.[0]?.text);\n`;
  writeFileSync(join(dir, "agent.ts"), agent.replaceAll("127.0.0.1:7410", server.address));
  await compile("agent.ts");
  assert.match(await run(dir, process.execPath, "agent.js"), /^I am going to Bergen\.$/m);
});

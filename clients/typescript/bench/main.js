// Times the TypeScript client against a scratch `ctxstore dev`:
//
//     CTXSTORE_BIN=$PWD/../../target/release/ctxstore npm run bench -- [sessions] [rpcs] [--rounds 9]

import { parseArgs } from "node:util";

import { LogLevel, setLogLevel } from "@google/adk";

import { Server } from "../test/support/server.js";
import { rpcs } from "./rpcs.js";
import { sessions } from "./sessions.js";

const parts = { sessions, rpcs };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "9" }, only: { type: "string", default: "" } },
});
if (!positionals.every((name) => name in parts) || !(values.rounds >= 1)) {
  throw new Error("usage: npm run bench -- [sessions] [rpcs] [--rounds 9] [--only PATTERN]");
}

setLogLevel(LogLevel.ERROR);
const server = await Server.start();
try {
  for (const name of positionals.length > 0 ? positionals : Object.keys(parts)) {
    await parts[name](server, { rounds: Number(values.rounds), only: new RegExp(values.only) });
    console.log();
  }
} finally {
  await server.stop();
}

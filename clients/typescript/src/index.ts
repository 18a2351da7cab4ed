export { Client } from "./client.js";
export { Code, CtxstoreError } from "./error.js";
export { type Run, withRun } from "./headers.js";
export { pages } from "./pages.js";
export type { CallOptions, Stub } from "./rpc.js";
export type { ClientOptions } from "./settings.js";
export { fromValue, fromValues, toValue, toValues } from "./value.js";

// The contract's messages and enums.
export * from "./gen/ctxstore/common/v1/event_pb.js";
export * from "./gen/ctxstore/common/v1/retention_pb.js";
export * from "./gen/ctxstore/common/v1/value_pb.js";
export * from "./gen/ctxstore/session/v1/window_pb.js";
export * as admin from "./gen/ctxstore/admin/v1/admin_pb.js";
export * as artifact from "./gen/ctxstore/artifact/v1/artifact_pb.js";
export * as audit from "./gen/ctxstore/admin/v1/record_pb.js";
export * as memory from "./gen/ctxstore/memory/v1/memory_pb.js";
export * as session from "./gen/ctxstore/session/v1/session_pb.js";

export { ArtifactService, type ArtifactServiceOptions } from "./artifact.js";
export { MemoryService, type MemoryServiceOptions } from "./memory.js";
export { TracePlugin } from "./plugin.js";
export { SessionService, type SessionServiceOptions } from "./session.js";

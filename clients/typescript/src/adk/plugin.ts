import { durationFromMs } from "@bufbuild/protobuf/wkt";
import * as adk from "@google/adk";

import { ReportedStep_Kind as Kind } from "../gen/ctxstore/admin/v1/admin_pb.js";
import { type Run, withRun } from "../headers.js";
import type { Reporter, Step } from "./reporter.js";
import type { SessionService } from "./session.js";
import { timestamp } from "./wire.js";

type Params<Name extends keyof adk.BasePlugin> = adk.BasePlugin[Name] extends (params: infer P) => unknown ? P : never;

interface Span {
  step: Step;
  start: number;
  end: number;
}

/** A linked service gives the one that it wraps under this key. */
const UNLINKED = Symbol("unlinked");

/**
 * Completes `ctxstore trace`: it links memory and artifact calls to their invocation and agent, and reports agents,
 * workflow nodes, model calls and tool runs. It sends names and times, never a value. List it before plugins that
 * answer callbacks.
 *
 * ```ts
 * new Runner({ appName, agent, sessionService, plugins: [new TracePlugin(sessionService)] });
 * ```
 */
export class TracePlugin extends adk.BasePlugin {
  readonly #reporter: Reporter;
  /** The agents and workflow nodes seen in each run, by name. A run has its own session object. */
  readonly #agents = new WeakMap<adk.Session, Map<string, Span>>();
  /** Model calls by their agent's context, and tool runs by their own. */
  readonly #open = new WeakMap<adk.InvocationContext | adk.Context, Span>();

  constructor(sessions: SessionService) {
    super("ctxstore_trace");
    this.#reporter = sessions.reporter;
  }

  override beforeRunCallback({ invocationContext }: Params<"beforeRunCallback">): Promise<undefined> {
    return this.#enter(invocationContext);
  }

  override beforeAgentCallback({ callbackContext }: Params<"beforeAgentCallback">): Promise<undefined> {
    return this.#enter(callbackContext.invocationContext);
  }

  /** ADK 2.0 never calls a plugin's agent callbacks. This is the first that it calls for an LlmAgent. */
  override beforeToolSelection({ callbackContext }: Params<"beforeToolSelection">): Promise<undefined> {
    return this.#enter(callbackContext.invocationContext);
  }

  override onEventCallback({ invocationContext, event }: Params<"onEventCallback">): Promise<undefined> {
    if (event.partial) {
      return NOTHING;
    }
    this.#seeAgent(invocationContext, invocationContext.agent?.rootAgent.findAgent(event.author ?? ""));
    return this.#touch(invocationContext, event.author);
  }

  /** A node's path is `name@run` segments joined by dots, where the run is optional. */
  override beforeNodeCallback({ node, nodeContext }: Params<"beforeNodeCallback">): Promise<undefined> {
    this.#start(nodeContext.invocationContext, node.name, nodeContext.nodePath.split(".").at(-2)?.split("@")[0]);
    return NOTHING;
  }

  override afterNodeCallback({ node, nodeContext }: Params<"afterNodeCallback">): Promise<undefined> {
    return this.#touch(nodeContext.invocationContext, node.name);
  }

  override beforeModelCallback({ callbackContext, llmRequest }: Params<"beforeModelCallback">): Promise<undefined> {
    const context = callbackContext.invocationContext;
    return this.#begin(context, context, Kind.MODEL_CALL, llmRequest.model);
  }

  override afterModelCallback({ callbackContext, llmResponse }: Params<"afterModelCallback">): Promise<undefined> {
    const context = callbackContext.invocationContext;
    return llmResponse.partial ? NOTHING : this.#end(context, context, Boolean(llmResponse.errorCode));
  }

  override onModelErrorCallback({ callbackContext }: Params<"onModelErrorCallback">): Promise<undefined> {
    return this.#end(callbackContext.invocationContext, callbackContext.invocationContext, true);
  }

  override beforeToolCallback({ tool, toolContext }: Params<"beforeToolCallback">): Promise<undefined> {
    return this.#begin(toolContext, toolContext.invocationContext, Kind.TOOL_RUN, tool.name);
  }

  override afterToolCallback({ toolContext }: Params<"afterToolCallback">): Promise<undefined> {
    return this.#end(toolContext, toolContext.invocationContext, false);
  }

  override onToolErrorCallback({ toolContext }: Params<"onToolErrorCallback">): Promise<undefined> {
    return this.#end(toolContext, toolContext.invocationContext, true);
  }

  override afterRunCallback({ invocationContext: { session } }: Params<"afterRunCallback">): Promise<undefined> {
    for (const span of this.#agents.get(session)?.values() ?? []) {
      this.#reporter.add(session, { ...timed(span), kind: Kind.AGENT_END });
    }
    this.#agents.delete(session);
    return NOTHING;
  }

  /** Each agent has its own copy of the context, so parallel agents keep their own links. */
  #enter(context: adk.InvocationContext): Promise<undefined> {
    const run = { session: context.session.id, invocation: context.invocationId, agent: context.agent?.name };
    Object.assign(context, {
      memoryService: linked(context.memoryService, run),
      artifactService: linked(context.artifactService, run),
    });
    this.#seeAgent(context, context.agent);
    return this.#touch(context, run.agent);
  }

  #seeAgent(context: adk.InvocationContext, agent: adk.BaseAgent | undefined): void {
    if (agent) {
      this.#seeAgent(context, agent.parentAgent);
      this.#start(context, agent.name, agent.parentAgent?.name);
    }
  }

  /** The first place that a name is seen in is its place in the tree. */
  #start({ session, invocationId }: adk.InvocationContext, agent: string, parentAgent?: string): void {
    const seen = this.#agents.get(session) ?? new Map<string, Span>();
    this.#agents.set(session, seen);
    if (!seen.has(agent)) {
      const step = { invocation: invocationId, agent, parentAgent };
      seen.set(agent, { step, start: Date.now(), end: Date.now() });
      this.#reporter.add(session, { ...step, kind: Kind.AGENT_START });
    }
  }

  /** Notes that an agent, and so each one above it, is still running. */
  #touch({ session }: adk.InvocationContext, agent = ""): Promise<undefined> {
    const seen = this.#agents.get(session);
    const above = new Set<Span>();
    for (let span = seen?.get(agent); span && !above.has(span); span = seen?.get(span.step.parentAgent ?? "")) {
      above.add(span);
      span.end = Date.now();
    }
    return NOTHING;
  }

  #begin(key: adk.InvocationContext | adk.Context, context: adk.InvocationContext, kind: Kind, name?: string) {
    const entered = this.#enter(context);
    const agent = this.#agents.get(context.session)?.get(context.agent?.name ?? "");
    const step = { ...agent?.step, invocation: context.invocationId, kind, names: name ? [name] : [] };
    this.#open.set(key, { step, start: Date.now(), end: Date.now() });
    return entered;
  }

  #end(key: adk.InvocationContext | adk.Context, context: adk.InvocationContext, failed: boolean) {
    const span = this.#open.get(key);
    this.#open.delete(key);
    if (span) {
      this.#reporter.add(context.session, { ...timed({ ...span, end: Date.now() }), failed });
    }
    return NOTHING;
  }
}

/** A callback that gives anything else changes the run. */
const NOTHING = Promise.resolve(undefined);

function timed({ step, start, end }: Span): Step {
  return { ...step, startTime: timestamp(start), duration: durationFromMs(Math.max(0, end - start)) };
}

/** The same service, whose calls belong to `run`. */
function linked<Service extends object>(service: Service | undefined, run: Run): Service | undefined {
  if (!service) {
    return undefined;
  }
  const unlinked = (Reflect.get(service, UNLINKED) as Service | undefined) ?? service;
  return new Proxy(unlinked, {
    get(target, name) {
      const member: unknown = name === UNLINKED ? target : Reflect.get(target, name);
      if (typeof member !== "function") {
        return member;
      }
      return (...args: unknown[]): unknown => withRun(run, (): unknown => Reflect.apply(member, target, args));
    },
  });
}

"""Supplies what `ctxstore trace` cannot learn from ADK's calls to its services."""

import logging
import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.adk.agents import BaseAgent, Context, InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.sessions import State
from google.adk.tools.base_tool import BaseTool
from google.genai import types

from ctxstore import Client, Error
from ctxstore._link import headers_for, link_headers
from ctxstore.adk._adapter import Adapter
from ctxstore.admin.v1.admin_pb2 import RecordStepsRequest, ReportedStep

logger = logging.getLogger("ctxstore")

_MAX_STEPS = 1000
_TIMEOUT = 2.0


@dataclass
class _Run:
    """One invocation, with those that its agent tools start."""

    client: Client | None
    app: str
    user: str
    session: str
    invocation: str
    started: set[str] = field(default_factory=set)
    finished: list[ReportedStep] = field(default_factory=list)
    running: dict[object, ReportedStep] = field(default_factory=dict)

    def step(self, kind: ReportedStep.Kind, agent: str, names: list[str], parent: str = "") -> ReportedStep:
        step = ReportedStep(kind=kind, invocation=self.invocation, agent=agent, parent_agent=parent, names=names)
        step.start_time.FromNanoseconds(time.time_ns())
        return step

    def start(self, agent: str, parent: str) -> None:
        self.started.add(agent)
        self.finished.append(self.step(ReportedStep.KIND_AGENT_START, agent, [], parent))

    def end(self, key: object, failed: bool = False) -> None:
        if step := self.running.pop(key, None):
            step.duration.FromNanoseconds(max(0, time.time_ns() - step.start_time.ToNanoseconds()))
            step.failed = failed
            self.finished.append(step)

    async def report(self) -> None:
        while self.client and self.finished:
            steps, self.finished = self.finished[:_MAX_STEPS], self.finished[_MAX_STEPS:]
            request = RecordStepsRequest(app=self.app, user=self.user, session=self.session, steps=steps)
            try:
                await self.client.admin.record_steps.send(request, timeout=_TIMEOUT)
            except Error as error:
                logger.warning("%d steps are missing from the trace: %s", len(steps), error)


class _Place(NamedTuple):
    """Where in a run the current task is."""

    run: _Run
    agent: str = ""
    in_tool: bool = False
    caller: "_Place | None" = None
    """The tool that started this runner, as an agent tool does."""


_place: ContextVar[_Place | None] = ContextVar("ctxstore_place", default=None)


def _move(place: _Place | None) -> None:
    _place.set(place)
    link_headers.set(headers_for(place.run.session, place.run.invocation, place.agent) if place else ())


def _enter(agent: str, in_tool: bool = False) -> _Place | None:
    if place := _place.get():
        _move(place := place._replace(agent=agent, in_tool=in_tool))
    return place


def _end(key: object, failed: bool = False) -> None:
    if place := _place.get():
        place.run.end(key, failed)


class TracePlugin(BasePlugin):
    """Links memory and artifact calls to their invocation and agent, and reports agents, tools, model calls and the
    names of `temp:` keys. A run's steps are sent together after its last event. No value is ever sent.

    Args:
        client: Where to report. By default, where the runner's ctxstore services are.
    """

    def __init__(self, name: str = "ctxstore", client: Client | None = None) -> None:
        super().__init__(name)
        self._client = client

    async def on_user_message_callback(
        self, *, invocation_context: InvocationContext, user_message: types.Content
    ) -> None:
        # Other plugins save uploads at this point.
        await self.before_run_callback(invocation_context=invocation_context)

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        context, place = invocation_context, _place.get()
        outer = place and (place if place.in_tool else place.caller)
        if outer and (outer.run.app, outer.run.user) == (context.app_name, context.user_id):
            _move(_Place(outer.run, outer.agent, caller=outer))
            return
        services: tuple[object, ...] = (context.session_service, context.memory_service, context.artifact_service)
        client = self._client or next((each.client for each in services if isinstance(each, Adapter)), None)
        _move(_Place(_Run(client, context.app_name, context.user_id, context.session.id, context.invocation_id)))

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        await self._finish(failed=False)

    async def on_run_error_callback(self, *, invocation_context: InvocationContext, error: Exception) -> None:
        await self._finish(failed=True)

    async def _finish(self, failed: bool) -> None:
        if place := _place.get():
            _move(place.caller)
            if not place.caller:
                # ADK skips an agent's closing callback when the agent ends the invocation.
                for key in reversed(list(place.run.running)):
                    place.run.end(key, failed)
                await place.run.report()

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        if place := _enter(agent.name):
            run = place.run
            parent = place.caller.agent if place.caller else ""
            if agent.parent_agent:
                parent = agent.parent_agent.name
            else:
                # Workflows have no callbacks. They show only in the paths of their nodes, as "name@run/name@run".
                for segment in (callback_context.get_invocation_context().node_path or "").split("/")[:-1]:
                    name = segment.partition("@")[0]
                    if name not in run.started:
                        run.start(name, parent)
                    parent = name
            key = _key("agent", callback_context)
            run.end(key)
            run.start(agent.name, parent)
            run.running[key] = run.step(ReportedStep.KIND_AGENT_END, agent.name, [], parent)

    async def after_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        # The agent's own callback comes next, and a sub-agent may have run since it started.
        _enter(agent.name)
        _end(_key("agent", callback_context))

    async def on_agent_error_callback(self, *, agent: BaseAgent, callback_context: Context, error: Exception) -> None:
        _end(_key("agent", callback_context), failed=True)

    async def before_model_callback(self, *, callback_context: Context, llm_request: LlmRequest) -> None:
        if place := _enter(callback_context.agent_name):
            step = place.run.step(ReportedStep.KIND_MODEL_CALL, place.agent, [llm_request.model or "unknown"])
            place.run.running[_key("model", callback_context)] = step

    async def after_model_callback(self, *, callback_context: Context, llm_response: LlmResponse) -> None:
        if not llm_response.partial:
            _end(_key("model", callback_context), failed=bool(llm_response.error_code))

    async def on_model_error_callback(
        self, *, callback_context: Context, llm_request: LlmRequest, error: Exception
    ) -> None:
        _end(_key("model", callback_context), failed=True)

    async def before_tool_callback(self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context) -> None:
        if place := _enter(tool_context.agent_name, in_tool=True):
            step = place.run.step(ReportedStep.KIND_TOOL_RUN, place.agent, [tool.name])
            place.run.running[_key("tool", tool_context)] = step

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, result: dict[str, Any]
    ) -> None:
        _enter(tool_context.agent_name)
        _end(_key("tool", tool_context))

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, error: Exception
    ) -> None:
        _end(_key("tool", tool_context), failed=True)

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        keys = [key for key in event.actions.state_delta if key.startswith(State.TEMP_PREFIX)]
        if keys and not event.partial and (place := _place.get()):
            place.run.finished.append(place.run.step(ReportedStep.KIND_TEMP_STATE_WRITE, event.author, keys))


def _key(kind: str, context: Context) -> object:
    return kind, context.invocation_id, context.agent_name, context.branch, context.function_call_id

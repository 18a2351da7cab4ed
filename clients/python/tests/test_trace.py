"""What the trace plugin adds to the audit trail."""

import asyncio

import pytest
from google.adk.agents import Context, LlmAgent, ParallelAgent
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import START, Workflow
from google.genai import types
from scripted import Model, audit, calls, runner_for, steps_of, turn

from ctxstore.adk import TracePlugin


async def search_hotels(tool_context: Context) -> str:
    tool_context.state["temp:hotel_count"] = "SECRET"
    await tool_context.search_memory("SECRET")
    await tool_context.save_artifact(f"{tool_context.agent_name}.csv", types.Part(text="SECRET"))
    return "SECRET"


def searcher(name):
    return LlmAgent(name=name, model=calls("search_hotels"), tools=[search_hotels])


def traced(server, app, agent):
    return runner_for(server, app, agent, plugins=[TracePlugin()])


def work_of(agent):
    return {
        ("memory.search", agent, ()),
        ("artifact.save", agent, (f"{agent}.csv",)),
        ("tool.run", agent, ("search_hotels",)),
        ("model.call", agent, ("scripted",)),
        ("state.write", agent, ("temp:hotel_count",)),
    }


def transfer():
    model = calls("transfer_to_agent", agent_name="hotels")
    return LlmAgent(name="root", model=model, sub_agents=[searcher("hotels")])


def agent_tool():
    return LlmAgent(name="root", model=calls("hotels", request="go"), tools=[AgentTool(searcher("hotels"))])


def parallel():
    return ParallelAgent(name="root", sub_agents=[searcher("hotels"), searcher("inns")])


def workflow():
    return Workflow(name="root", edges=[(START, searcher("hotels"), searcher("inns"))])


@pytest.mark.parametrize(
    ("make", "children"),
    [(transfer, ["hotels"]), (agent_tool, ["hotels"]), (parallel, ["hotels", "inns"]), (workflow, ["hotels", "inns"])],
)
async def test_every_step_is_tied_to_its_invocation_and_agent(server, client, app, make, children):
    events = await turn(traced(server, app, make()), "SECRET")
    records = await audit(client, app, invocation=events[0].invocation_id)
    steps = list(steps_of(records))
    for child in children:
        found = {(s.operation, s.agent, () if s.operation == "memory.search" else tuple(s.names)) for s in steps}
        assert work_of(child) <= found
        assert {s.parent_agent for s in steps if s.agent == child and s.operation.startswith("agent.")} == {"root"}
    assert {record.session for record in records} == {"s"}
    assert "SECRET" not in str(records)


async def test_runs_at_the_same_time_stay_apart(server, client, app):
    runner = traced(server, app, searcher("hotels"))
    runs = await asyncio.gather(*(turn(runner, "go", session) for session in "abc"))
    for session, events in zip("abc", runs, strict=True):
        records = await audit(client, app, invocation=events[0].invocation_id)
        assert {record.session for record in records} == {session}
        assert [step.operation for step in steps_of(records)].count("memory.search") == 1


async def test_a_failed_run_is_reported_and_later_calls_are_not_tied_to_it(server, client, app):
    def broken() -> str:
        raise RuntimeError("SECRET")

    runner = traced(server, app, LlmAgent(name="agent", model=calls("broken"), tools=[broken]))
    with pytest.raises(RuntimeError):
        await turn(runner, "go")
    await runner.memory_service.search_memory(app_name=app, user_id="ada", query="later")
    steps = list(steps_of(await audit(client, app)))
    assert {step.operation for step in steps if step.labels.get("outcome") == "failed"} == {"tool.run", "agent.end"}
    assert [step.invocation for step in steps if step.operation == "memory.search"] == [""]


async def test_a_run_does_not_fail_with_its_report(server, app, caplog):
    assert await turn(traced(server, app, LlmAgent(name="agent", model=Model(model="too long " * 99))), "go")
    assert "steps are missing from the trace" in caplog.text

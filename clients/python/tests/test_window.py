"""Loading only the window gives the model the prompt that the whole history gives."""

import random

import pytest
from google.adk.agents import Context, LlmAgent, RunConfig
from google.adk.apps.app import EventsCompactionConfig
from google.adk.tools import FunctionTool
from google.genai import types
from scripted import Model, Summariser, calls, confirmation, load, runner_for, texts, turn

from ctxstore.adk import SessionService, Window

COMPACTIONS = {
    "none": None,
    "interval": {"compaction_interval": 2, "overlap_size": 0},
    "overlap": {"compaction_interval": 3, "overlap_size": 1},
    "tokens": {"token_threshold": 25, "event_retention_size": 2},
}


def look_up(city: str, tool_context: Context) -> str:
    tool_context.state["city"] = city
    return f"{city} is sunny"


def script(part):
    if part.text and part.text.startswith("weather"):
        return types.Part.from_function_call(name="look_up", args={"city": part.text})
    return "ok"


async def prompts(server, app, seed, compaction, window):
    """Every request that the model gets in a seeded conversation with tool calls and rewinds."""
    rng, model, session = random.Random(seed), Model(script=script), "window" if window else "whole"
    agent = LlmAgent(name="agent", model=model, tools=[look_up], instruction="The city is {city?}.")
    config = compaction and EventsCompactionConfig(summarizer=Summariser(), **compaction)
    runner = runner_for(server, app, agent, window=window, events_compaction_config=config)
    for n in range(16):
        events = await turn(runner, f"{rng.choice(['weather', 'hello'])} {n}", session)
        if rng.random() < 0.2:
            undone = events[0].invocation_id
            await runner.rewind_async(user_id="ada", session_id=session, rewind_before_invocation_id=undone)
    return [(r.config.system_instruction, [content.model_dump() for content in r.contents]) for r in model.requests]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("compaction", COMPACTIONS.values(), ids=COMPACTIONS)
async def test_the_prompt_is_the_same_as_with_the_whole_history(server, sessions, app, compaction, seed):
    whole = await prompts(server, app, seed, compaction, None)
    assert await prompts(server, app, seed, compaction, Window()) == whole
    assert ("summary of" in str(whole[-1])) == bool(compaction)
    everything, window = [await load(sessions, app, "window", config=config) for config in (None, Window())]
    assert len(window.events) < len(everything.events)
    assert window.state == everything.state


async def test_a_sub_agent_and_its_pending_confirmation_outlast_summaries(server, app):
    async def conversation(window):
        paid = []

        def pay() -> str:
            paid.append(True)
            return "paid"

        def cashier(part):
            return types.Part.from_function_call(name="pay", args={}) if part.text == "pay" else "ok"

        model, session = Model(script=cashier), str(bool(window))
        inner = LlmAgent(name="cashier", model=model, tools=[FunctionTool(pay, require_confirmation=True)])
        root = LlmAgent(name="root", model=calls("transfer_to_agent", agent_name="cashier"), sub_agents=[inner])
        config = EventsCompactionConfig(summarizer=Summariser(), compaction_interval=2, overlap_size=1)
        runner = runner_for(server, app, root, window=window, events_compaction_config=config)
        turns = [await turn(runner, message, session) for message in [*"abcdefg", "pay", *"hijklm"]]
        await turn(runner, confirmation(turns[7]), session)
        assert paid == [True]
        assert len(root.model.requests) == 1
        return [[content.model_dump() for content in request.contents] for request in model.requests]

    assert await conversation(Window()) == await conversation(None)


async def test_limits_come_from_the_uri_or_from_one_run(server, app):
    model = Model()
    runner = runner_for(server, app, LlmAgent(name="agent", model=model))
    for message in "abc":
        await turn(runner, message)
    await turn(runner, "d", run_config=RunConfig(get_session_config=Window(last_turns=1)))
    assert model.prompt == ["c", "ok", "d"]
    async with SessionService(f"{server.uri}?window=last_turns:2") as service:
        assert texts((await load(service, app)).events) == ["c", "ok", "d", "ok"]
        assert await load(service, app, "absent") is None


async def test_a_summary_from_the_server_reaches_the_model(server, client, app):
    for window in (None, Window()):
        model, session = Model(), str(bool(window))
        runner = runner_for(server, app, LlmAgent(name="agent", model=model), window=window)
        for message in "abc":
            await turn(runner, message, session)
        await client.sessions.compact_session(app=app, user="ada", session=session, summary="S!", keep_recent_turns=1)
        await turn(runner, "d", session)
        assert model.prompt[-3:] == ["c", "ok", "d"]
        assert "S!" in " ".join(model.prompt)
        assert not {"a", "b"} & set(model.prompt)


async def test_a_rewind_restores_what_lies_before_the_window(server, sessions, artifacts, app):
    async def note(callback_context: Context):
        if (text := callback_context.user_content.parts[0].text) != "idle":
            callback_context.state["last"] = callback_context.state[text] = text
            await callback_context.save_artifact("last.txt", types.Part(text=text))

    agent = LlmAgent(name="agent", model=Model(), before_agent_callback=note)
    runner = runner_for(server, app, agent, window=Window(last_turns=1))
    undone = [await turn(runner, message) for message in ("one", "idle", "two")][-1][0].invocation_id
    await runner.rewind_async(user_id="ada", session_id="s", rewind_before_invocation_id=undone)
    assert (await load(sessions, app)).state == {"last": "one", "one": "one"}
    file = await artifacts.load_artifact(app_name=app, user_id="ada", session_id="s", filename="last.txt")
    assert file == types.Part(text="one")

"""Real ADK runners with a scripted model. Each `runner_for` is a new worker."""

import time

import pytest
from google.adk.agents import Context, LlmAgent, ParallelAgent, SequentialAgent
from google.adk.agents.context_cache_config import ContextCacheConfig
from google.adk.apps.app import EventsCompactionConfig
from google.adk.models import LlmResponse
from google.adk.models.cache_metadata import CacheMetadata
from google.adk.tools import FunctionTool, load_memory
from google.genai import types
from scripted import CARD, Model, Summariser, calls, confirmation, load, runner_for, texts, turn


async def test_a_second_turn_recalls_the_first(server, app):
    model = Model()
    for message in ("I am Ada", "Who am I?"):
        await turn(runner_for(server, app, LlmAgent(name="agent", model=model)), message)
    assert model.prompt == ["I am Ada", "ok", "Who am I?"]


def test_the_synchronous_runner_works_turn_after_turn(server, app):
    model = Model()
    runner = runner_for(server, app, LlmAgent(name="agent", model=model))
    for message in "abc":
        assert texts(runner.run(user_id="ada", session_id="s", new_message=types.UserContent(message))) == ["ok"]
    assert model.prompt == ["a", "ok", "b", "ok", "c"]


async def test_output_keys_are_handed_on_and_temp_ones_are_not_stored(server, sessions, app):
    last = Model()
    steps = [
        LlmAgent(name="city", model=Model(script=lambda _: "Oslo"), output_key="city"),
        LlmAgent(name="days", model=Model(script=lambda _: "three"), output_key="temp:days"),
        LlmAgent(name="plan", model=last, instruction="Plan {temp:days} days in {city}."),
    ]
    await turn(runner_for(server, app, SequentialAgent(name="trip", sub_agents=steps)), "go")
    assert "Plan three days in Oslo." in last.instruction
    stored = await load(sessions, app)
    assert stored.state == {"city": "Oslo"}
    assert "temp:days" not in stored.model_dump_json()


async def test_parallel_agents_share_one_log(server, sessions, app):
    names = ["hotels", "flights", "trains", "cars"]
    branches = [LlmAgent(name=name, model=Model(), output_key=name) for name in names]
    await turn(runner_for(server, app, ParallelAgent(name="all", sub_agents=branches)), "go")
    stored = await load(sessions, app)
    assert stored.state == dict.fromkeys(names, "ok")
    assert {event.branch for event in stored.events if event.author in names} == {f"all.{name}" for name in names}


async def test_adks_compaction_survives_a_reload(server, app):
    model = Model()
    compaction = EventsCompactionConfig(summarizer=Summariser(), compaction_interval=3, overlap_size=1)
    for n in range(1, 9):
        agent = LlmAgent(name="agent", model=model)
        await turn(runner_for(server, app, agent, events_compaction_config=compaction), f"t{n}")
    prompt = " | ".join(model.prompt)
    assert "summary of t1, t2, t3" in prompt
    assert "summary of t3, t4, t5, t6" in prompt
    assert [text for text in model.prompt if text in {f"t{n}" for n in range(1, 9)}] == ["t7", "t8"]


async def test_adks_rewind_restores_state_and_artifacts(server, sessions, artifacts, app):
    async def note(callback_context: Context):
        text = callback_context.user_content.parts[0].text
        callback_context.state["last"] = callback_context.state[text] = text
        for name in ("last.txt", f"{text}.txt"):
            await callback_context.save_artifact(name, types.Part(text=text))

    model = Model()
    runner = runner_for(server, app, LlmAgent(name="agent", model=model, before_agent_callback=note))
    await turn(runner, "one")
    second = await turn(runner, "two")
    await runner.rewind_async(user_id="ada", session_id="s", rewind_before_invocation_id=second[0].invocation_id)

    assert (await load(sessions, app)).state == {"last": "one", "one": "one", "two": None}
    scope = {"app_name": app, "user_id": "ada", "session_id": "s"}
    assert await artifacts.load_artifact(**scope, filename="last.txt") == types.Part(text="one")
    assert await artifacts.load_artifact(**scope, filename="two.txt") is None
    await turn(runner, "three")
    assert model.prompt == ["one", "ok", "three"]


async def test_a_tool_is_confirmed_after_a_restart_and_gets_its_real_arguments(server, app):
    paid = []

    def pay(card: str) -> str:
        paid.append(card)
        return "paid"

    def worker():
        tool = FunctionTool(pay, require_confirmation=True)
        return runner_for(server, app, LlmAgent(name="agent", model=calls("pay", card=CARD), tools=[tool]))

    asked = await turn(worker(), "pay for it")
    assert paid == []
    server.restart()
    answered = await turn(worker(), confirmation(asked))
    assert paid == [CARD]
    assert "paid" in texts(answered)[-1]


async def test_a_tool_reads_what_a_callback_remembered(server, app):
    async def remember(callback_context: Context):
        await callback_context.add_session_to_memory()

    listener = LlmAgent(name="agent", model=Model(), after_agent_callback=remember)
    await turn(runner_for(server, app, listener), "I am allergic to peanuts")
    asker = LlmAgent(name="agent", model=calls("load_memory", query="allergic"), tools=[load_memory])
    assert "I am allergic to peanuts" in texts(await turn(runner_for(server, app, asker), "Dinner?", "later"))[-1]


async def test_a_user_artifact_is_there_in_a_new_session(server, app):
    async def save(tool_context: Context) -> str:
        for name in ("user:photo.png", "draft.png"):
            await tool_context.save_artifact(name, types.Part.from_bytes(data=b"\x89PNG", mime_type="image/png"))
        return "saved"

    async def fetch(tool_context: Context) -> dict:
        photo = await tool_context.load_artifact("user:photo.png")
        return {"names": await tool_context.list_artifacts(), "photo": photo.inline_data.data.hex()}

    await turn(runner_for(server, app, LlmAgent(name="agent", model=calls("save"), tools=[save])), "keep it")
    found = await turn(runner_for(server, app, LlmAgent(name="agent", model=calls("fetch"), tools=[fetch])), "?", "new")
    assert texts(found)[-1] == str({"names": ["user:photo.png"], "photo": "89504e47"})


@pytest.mark.filterwarnings("ignore::UserWarning")
async def test_cache_metadata_and_interaction_ids_survive_a_reload(server, sessions, app):
    cache = CacheMetadata(
        cache_name="caches/1", expire_time=time.time() + 600, fingerprint="f", invocations_used=1, contents_count=1
    )
    answer = LlmResponse(content=types.ModelContent("ok"), cache_metadata=cache, interaction_id="i-1")
    model = Model(script=lambda _: answer.model_copy())
    for message in ("one", "two"):
        agent = LlmAgent(name="agent", model=model)
        await turn(runner_for(server, app, agent, context_cache_config=ContextCacheConfig()), message)
    assert model.requests[-1].cache_metadata == cache.model_copy(update={"invocations_used": 2})
    stored = (await load(sessions, app)).events[1]
    assert (stored.cache_metadata, stored.interaction_id) == (cache, "i-1")

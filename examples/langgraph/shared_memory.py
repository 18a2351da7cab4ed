"""An ADK agent and a LangGraph graph share one user's memory. Neither needs a model key, or knows of the other."""

import argparse
import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import TypedDict

from google.adk.agents import Context, LlmAgent
from google.adk.models import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import Runner
from google.adk.tools.load_memory_tool import load_memory_tool
from google.genai import types
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from ctxstore import Client
from ctxstore.adk import MemoryService, SessionService
from ctxstore.memory.v1.memory_pb2 import NewMemory

APP = "concierge"
NO_TOKENS = types.GenerateContentResponseUsageMetadata(prompt_token_count=0, candidates_token_count=0)


# The LangGraph side uses the plain client, and nothing of ADK.


class Turn(TypedDict, total=False):
    message: str
    reply: str


@dataclass
class Caller:
    client: Client
    user: str


async def recall(state: Turn, runtime: Runtime[Caller]) -> Turn:
    caller = runtime.context
    found = await caller.client.memories.search_memories(app=APP, user=caller.user, query=state["message"], limit=1)
    return {"reply": f"You said: {found.hits[0].memory.text}" if found.hits else "I do not know."}


async def remember(state: Turn, runtime: Runtime[Caller]) -> Turn:
    caller = runtime.context
    fact = NewMemory(text=state["message"], author="user")
    await caller.client.memories.add_memories(app=APP, user=caller.user, memories=[fact])
    return {"reply": "Noted."}


def route(state: Turn) -> str:
    return "recall" if state["message"].endswith("?") else "remember"


graph = (
    StateGraph(Turn, context_schema=Caller)
    .add_node(recall)
    .add_node(remember)
    .add_conditional_edges(START, route, ["recall", "remember"])
    .compile()
)


# The ADK side uses ADK's own memory tool, and a callback.


class OfflineModel(BaseLlm):
    """Looks questions up in memory, and acknowledges anything else."""

    model: str = "offline"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        last, answer = (llm_request.contents[-1].parts or [types.Part()])[-1], types.Part(text="Noted.")
        if last.function_response and last.function_response.response:
            found = last.function_response.response["result"].memories
            answer.text = f"You said: {found[0].content.parts[0].text}" if found else "I do not know."
        elif last.text and last.text.endswith("?"):
            answer = types.Part.from_function_call(name="load_memory", args={"query": last.text})
        yield LlmResponse(content=types.ModelContent(answer), usage_metadata=NO_TOKENS)


async def keep_statements(callback_context: Context) -> None:
    events = callback_context.session.events
    if not any(event.get_function_calls() for event in events):
        await callback_context.add_session_to_memory()


agent = LlmAgent(name="concierge", model=OfflineModel(), tools=[load_memory_tool], after_agent_callback=keep_statements)


async def main(user: str) -> None:
    async with Client() as client, SessionService() as sessions, MemoryService() as memory:
        runner = Runner(app_name=APP, agent=agent, session_service=sessions, memory_service=memory)

        async def tell_adk(message: str) -> None:
            session = await sessions.create_session(app_name=APP, user_id=user)
            run = runner.run_async(user_id=user, session_id=session.id, new_message=types.UserContent(message))
            parts = [part async for event in run if event.content for part in event.content.parts or ()]
            print(f"to ADK:       {message}\n              {parts[-1].text}")

        async def tell_langgraph(message: str) -> None:
            result = await graph.ainvoke({"message": message}, context=Caller(client, user))
            print(f"to LangGraph: {message}\n              {result['reply']}")

        await tell_adk("I am allergic to peanuts.")
        await tell_langgraph("What am I allergic to?")
        await tell_langgraph("My favourite seat is by the window.")
        await tell_adk("Which seat is my favourite?")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--user", default="ada")
    asyncio.run(main(parser.parse_args().user))

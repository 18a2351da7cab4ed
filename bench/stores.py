"""The stores under test, behind one interface, and the conversation that they are given."""

import random
import string
import uuid
from collections.abc import Callable
from typing import Any, Protocol

import psycopg
from google.adk.events import Event, EventActions
from google.adk.sessions import BaseSessionService
from google.genai.types import Content, FunctionCall, FunctionResponse, Part
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.base.id import uuid6
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row

VOCABULARY = ["".join(random.choices(string.ascii_lowercase, k=random.randrange(2, 10))) for _ in range(2000)]


def prose(words: int) -> str:
    return " ".join(random.choices(VOCABULARY, k=words))


def conversation(events: int) -> list[Event]:
    """Turns of a question, a tool call, its result and an answer, as `ctxstore bench` makes them."""
    made = []
    for _ in range(events // 4):
        turn, call = str(uuid.uuid4()), str(uuid.uuid4())
        found = {"hotels": [{"name": prose(2), "price": random.randrange(60, 400)} for _ in range(12)]}
        parts = [
            Part(text=prose(25)),
            Part(function_call=FunctionCall(id=call, name="search", args={"query": prose(6)})),
            Part(function_response=FunctionResponse(id=call, name="search", response=found)),
            Part(text=prose(120)),
        ]
        deltas: list[dict[str, Any]] = [{}, {}, {"hotel_count": 12}, {"user:last": prose(3)}]
        for n, part in enumerate(parts):
            content = Content(role="model" if n % 2 else "user", parts=[part])
            actions = EventActions(state_delta=deltas[n])
            made.append(Event(invocation_id=turn, author="agent" if n else "user", content=content, actions=actions))
    return made


class Worker(Protocol):
    """One process's client of a store. A thread is whatever that client holds for a conversation."""

    async def start(self) -> Any: ...
    async def append(self, thread: Any, event: Event) -> None: ...
    async def load(self, thread: Any) -> tuple[Any, list[str]]: ...
    async def close(self) -> None: ...


class Adk:
    def __init__(self, connect: Callable[[], BaseSessionService]) -> None:
        self.service = connect()

    async def start(self) -> Any:
        return await self.service.create_session(app_name="bench", user_id=str(uuid.uuid4()))

    async def append(self, thread: Any, event: Event) -> None:
        await self.service.append_event(thread, event)

    async def load(self, thread: Any) -> tuple[Any, list[str]]:
        session = await self.service.get_session(app_name="bench", user_id=thread.user_id, session_id=thread.id)
        return session, [event.id for event in session.events] if session else []

    async def close(self) -> None:
        if hasattr(self.service, "close"):
            await self.service.close()


class LangGraph:
    """The checkpointer alone, with one checkpoint for each message. A real graph adds its own work to that."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.saver: Any = None

    async def start(self) -> Any:
        if self.saver is None:
            connection = await psycopg.AsyncConnection.connect(
                self.url, autocommit=True, prepare_threshold=0, row_factory=dict_row
            )
            self.saver = AsyncPostgresSaver(connection)
            await self.saver.setup()
        return [{"configurable": {"thread_id": str(uuid.uuid4()), "checkpoint_ns": ""}}, empty_checkpoint()]

    async def append(self, thread: Any, event: Event) -> None:
        config, last = thread
        changed = {"messages": [*last["channel_values"].get("messages", []), message(event)]}
        changed |= event.actions.state_delta
        versions = {key: self.saver.get_next_version(last["channel_versions"].get(key), None) for key in changed}
        checkpoint = last | {
            "id": str(uuid6()),
            "channel_values": last["channel_values"] | changed,
            "channel_versions": last["channel_versions"] | versions,
        }
        thread[:] = await self.saver.aput(config, checkpoint, {}, versions), checkpoint

    async def load(self, thread: Any) -> tuple[Any, list[str]]:
        latest = {"configurable": {"thread_id": thread[0]["configurable"]["thread_id"], "checkpoint_ns": ""}}
        saved = await self.saver.aget_tuple(latest)
        if saved is None:
            return thread, []
        return [saved.config, saved.checkpoint], [m.id for m in saved.checkpoint["channel_values"]["messages"]]

    async def close(self) -> None:
        await self.saver.conn.close()


def message(event: Event) -> BaseMessage:
    part = event.content.parts[0] if event.content and event.content.parts else Part()
    if call := part.function_call:
        return AIMessage("", id=event.id, tool_calls=[{"id": call.id, "name": call.name, "args": call.args}])
    if result := part.function_response:
        return ToolMessage(str(result.response), id=event.id, tool_call_id=result.id)
    return (HumanMessage if event.author == "user" else AIMessage)(part.text or "", id=event.id)

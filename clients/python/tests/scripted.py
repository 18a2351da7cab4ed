"""A scripted model, and short ways to make events and run turns."""

from collections.abc import Callable

from google.adk.apps import App
from google.adk.apps.base_events_summarizer import BaseEventsSummarizer
from google.adk.events import Event, EventActions
from google.adk.events.event_actions import EventCompaction
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.genai import types

from ctxstore.adk import ArtifactService, MemoryService, SessionService

CARD = "4111 1111 1111 1111"


class Model(BaseLlm):
    """Answers with what `script` makes of the newest part, and keeps every request."""

    model: str = "scripted"
    script: Callable = lambda part: "ok"
    requests: list = []  # noqa: RUF012

    async def generate_content_async(self, llm_request, stream=False):
        self.requests.append(llm_request)
        answer = self.script(llm_request.contents[-1].parts[-1])
        if isinstance(answer, str):
            answer = types.Part(text=answer)
        if isinstance(answer, types.Part):
            answer = LlmResponse(content=types.Content(role="model", parts=[answer]))
        yield answer

    @property
    def prompt(self):
        return [part.text for content in self.requests[-1].contents for part in content.parts if part.text]

    @property
    def instruction(self):
        return self.requests[-1].config.system_instruction


def calls(name, /, **args):
    """A model that calls one tool, and then repeats its result."""

    def script(part):
        if part.function_response:
            return str(part.function_response.response)
        return types.Part.from_function_call(name=name, args=args)

    return Model(script=script)


class Summariser(BaseEventsSummarizer):
    async def maybe_summarize_events(self, *, events):
        said = [event.content.parts[0].text for event in events if event.author == "user" and event.content]
        compaction = EventCompaction(
            start_timestamp=events[0].timestamp,
            end_timestamp=events[-1].timestamp,
            compacted_content=types.ModelContent(f"summary of {', '.join(filter(None, said))}"),
        )
        return Event(author="user", invocation_id=Event.new_id(), actions=EventActions(compaction=compaction))


def runner_for(server, app, agent, window=None, **settings):
    """A new worker, which shares nothing with earlier ones but the server."""
    return Runner(
        app=App(name=app, root_agent=agent, **settings),
        session_service=SessionService(server.uri, window=window),
        memory_service=MemoryService(server.uri),
        artifact_service=ArtifactService(server.uri),
        auto_create_session=True,
    )


async def turn(runner, message, session="s", **options):
    run = runner.run_async(user_id="ada", session_id=session, new_message=types.UserContent(message), **options)
    return [event async for event in run]


def confirmation(events):
    request = next(c for e in events for c in e.get_function_calls() if c.name == "adk_request_confirmation")
    response = types.FunctionResponse(id=request.id, name=request.name, response={"confirmed": True})
    return types.Part(function_response=response)


def said(text, state=None, **fields):
    content = types.Content(role="user", parts=[types.Part(text=text)])
    return Event(author="user", content=content, actions=EventActions(state_delta=state or {}), **fields)


def texts(items):
    return [item.content.parts[0].text for item in items if item.content]


async def load(service, app, session="s", **options):
    return await service.get_session(app_name=app, user_id="ada", session_id=session, **options)


async def create(service, app, session="s", **options):
    return await service.create_session(app_name=app, user_id="ada", session_id=session, **options)


def steps_of(records):
    for record in records:
        yield from (record.step, *record.children)


async def audit(client, app, **only):
    pages = client.admin.list_audit_records.pages(app=app, user="ada", **only)
    return [record async for page in pages for record in page.records]

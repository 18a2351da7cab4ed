"""Runs a Python ADK agent with a scripted model: agent.py URI PLAN. Prints the prompts that the model received.

The plan has the session's key, an optional compaction config, and steps: {"say", "reply"} or {"rewind_before": text}.
"""

import asyncio
import json
import sys

from google.adk.agents import LlmAgent
from google.adk.apps.app import App, EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.genai import types

from ctxstore.adk import ArtifactService, SessionService


def content(role, text):
    return types.Content(role=role, parts=[types.Part(text=text)])


class Scripted(BaseLlm):
    model: str = "scripted"
    replies: list[str]
    prompts: list[list[dict]]

    async def generate_content_async(self, llm_request, stream=False):
        self.prompts.append([c.model_dump(mode="json", by_alias=True, exclude_none=True) for c in llm_request.contents])
        yield LlmResponse(content=content("model", self.replies.pop(0)))


async def main(uri, plan):
    model = Scripted(prompts=[], replies=[step["reply"] for step in plan["steps"] if "say" in step])
    compaction = None
    if "compaction" in plan:
        summarizer = LlmEventSummarizer(llm=Scripted(prompts=[], replies=["Summary one.", "Summary two."]))
        compaction = EventsCompactionConfig(summarizer=summarizer, **plan["compaction"])
    agent = LlmAgent(name="guide", model=model, output_key="last")
    app = App(name=plan["appName"], root_agent=agent, events_compaction_config=compaction)
    sessions = SessionService(uri=uri)
    runner = Runner(
        app=app, session_service=sessions, artifact_service=ArtifactService(uri=uri), auto_create_session=True
    )
    key = {"user_id": plan["userId"], "session_id": plan["sessionId"]}

    for step in plan["steps"]:
        if "say" in step:
            async for _ in runner.run_async(**key, new_message=content("user", step["say"])):
                pass
        else:
            session = await sessions.get_session(app_name=app.name, **key)
            target = next(e for e in session.events if e.content and e.content.parts[0].text == step["rewind_before"])
            await runner.rewind_async(**key, rewind_before_invocation_id=target.invocation_id)
    await runner.close()
    print(json.dumps(model.prompts))


asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))

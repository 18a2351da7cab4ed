"""Holds two conversations with the trip planner, then shows what each of the four homes keeps."""

import argparse
import asyncio
import logging
import os

from google.adk.runners import Runner
from google.adk.telemetry.setup import maybe_set_otel_providers
from google.genai import types

from ctxstore.adk import ArtifactService, MemoryService, SessionService

from .agent import app

CONVERSATIONS = {
    "hello": ["I live in Oslo and like quiet hotels with a gym."],
    "lisbon": ["Find a hotel in Lisbon under 150.", "And in Lisbon under 200?"],
}


async def main(user: str) -> None:
    async with SessionService(cascade=True) as sessions, MemoryService() as memory, ArtifactService() as artifacts:
        runner = Runner(app=app, session_service=sessions, memory_service=memory, artifact_service=artifacts)
        for name, messages in CONVERSATIONS.items():
            print(f"Session {name}")
            # Every run starts its conversations afresh. What is known about the user stays.
            await sessions.delete_session(app_name=app.name, user_id=user, session_id=name)
            await sessions.create_session(app_name=app.name, user_id=user, session_id=name)
            for message in messages:
                print(f"  {user}: {message}")
                async for event in runner.run_async(
                    user_id=user, session_id=name, new_message=types.UserContent(message)
                ):
                    if event.is_final_response() and event.content and event.content.parts:
                        print(f"  {event.author}: {event.content.parts[0].text}")

        session = await sessions.get_session(app_name=app.name, user_id=user, session_id="lisbon")
        assert session
        found = await memory.search_memory(app_name=app.name, user_id=user, query="hotel preference")
        print(f"\nevents     {len(session.events)}")
        print(f"state      {dict(sorted(session.state.items()))}")
        print(f"memory     {sorted(part.text or '' for each in found.memories for part in each.content.parts or ())}")
        scope = {"app_name": app.name, "user_id": user, "session_id": session.id}
        for name in await artifacts.list_artifact_keys(**scope):
            print(f"artifacts  {name}, versions {await artifacts.list_versions(**scope, filename=name)}")


parser = argparse.ArgumentParser(prog="python -m examples.travel", description=__doc__)
parser.add_argument("--user", default="ada")
arguments = parser.parse_args()

# The runner would advise prompt caching at the provider, which policy.yaml denies.
logging.getLogger("google_adk.google.adk.runners").setLevel(logging.ERROR)

# ADK exports spans if OTEL_EXPORTER_OTLP_ENDPOINT is set. By default it would put prompts and results in them.
os.environ.setdefault("OTEL_SERVICE_NAME", "travel-agent")
os.environ.setdefault("ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS", "false")
maybe_set_otel_providers()
asyncio.run(main(arguments.user))

"""A few rules that stand in for a language model, so that the example needs no key."""

import re
from collections.abc import AsyncGenerator

from google.adk.models import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

FEATURES = ("quiet", "gym", "pool", "bar")
NO_TOKENS = types.GenerateContentResponseUsageMetadata(prompt_token_count=0, candidates_token_count=0)
HELP = 'Try "I live in Oslo and like quiet hotels with a gym", or "Find a hotel in Lisbon under 150".'


class OfflineModel(BaseLlm):
    model: str = "offline"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        yield LlmResponse(content=types.ModelContent(answer(llm_request)), usage_metadata=NO_TOKENS)


def answer(request: LlmRequest) -> types.Part | str:
    parts = [part for content in request.contents for part in content.parts or ()]
    said = parts[-1].text or ""
    # Other agents' turns come as the user's too, so take the last text that is a request.
    trips = [trip for part in parts if (trip := re.search(r" in (\w+) under (\d+)", part.text or ""))]
    result = parts[-1].function_response

    match result and result.name, result and result.response:
        case "remember_traveller", _:
            return "Noted. I will keep that in mind."
        case "load_memory", memories:
            city, budget = trips[-1].groups()
            return call("search_hotels", city=city.title(), budget=int(budget), likes=features(str(memories)))
        case "search_hotels", {"name": name, "price": price, "features": has}:
            return f"I suggest {name} at {price} euros ({', '.join(has)}). See hotel-comparison.csv."
        case "search_hotels", _:
            return "I found no hotel there within that budget."
    if "search_hotels" in request.tools_dict:
        return call("load_memory", query="hotel preference")
    if trips and trips[-1].string == said:
        return call("transfer_to_agent", agent_name="hotel_finder")
    home = re.search(r"live in (\w+)", said)
    if home or features(said):
        return call("remember_traveller", home_city=home[1] if home else "", hotel_likes=features(said))
    return HELP


def features(text: str) -> list[str]:
    return [feature for feature in FEATURES if re.search(rf"\b{feature}\b", text)]


def call(tool: str, **arguments: object) -> types.Part:
    return types.Part.from_function_call(name=tool, args=arguments)

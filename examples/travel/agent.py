"""A trip planner. It is an ordinary ADK agent, apart from the trace plugin and the category of its memories."""

import os

from google.adk.agents import Context, LlmAgent
from google.adk.apps import App
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.tools.load_memory_tool import load_memory_tool
from google.genai import types

from ctxstore.adk import TracePlugin

from .offline_model import OfflineModel

HOTELS = {
    "Lisbon": [
        ("Bairro Nights", 80, ["bar"]),
        ("Casa Alfama", 120, ["quiet"]),
        ("Tejo Garden", 190, ["quiet", "gym", "pool"]),
    ],
    "Rome": [("Termini Rooms", 70, ["gym"]), ("Villa Aventino", 160, ["quiet", "pool"])],
}


async def remember_traveller(home_city: str, hotel_likes: list[str], tool_context: Context) -> str:
    """Keeps where the traveller lives and what they like in a hotel, for all their later trips."""
    if home_city:
        tool_context.state["user:home_city"] = home_city
    likes = [MemoryEntry(content=types.UserContent(f"Hotel preference: {like}")) for like in hotel_likes]
    await tool_context.add_memory(memories=likes, custom_metadata={"category": "hotel_preference"})
    return "remembered"


async def search_hotels(city: str, budget: int, likes: list[str], tool_context: Context) -> dict[str, object]:
    """Finds the hotel that fits best within a nightly budget in euros, and saves a comparison of all that fit."""
    found = [hotel for hotel in HOTELS.get(city, []) if hotel[1] <= budget]
    found.sort(key=lambda hotel: -sum(like in hotel[2] for like in likes))
    tool_context.state.update({"destination": city, "budget": budget, "temp:hotel_count": len(found)})
    if not found:
        return {}
    rows = ["hotel,price,features", *(f"{name},{price},{' '.join(features)}" for name, price, features in found)]
    table = types.Part.from_bytes(data="".join(f"{row}\n" for row in rows).encode(), mime_type="text/csv")
    await tool_context.save_artifact("hotel-comparison.csv", table)
    return dict(zip(("name", "price", "features"), found[0], strict=True))


model = os.environ.get("TRAVEL_MODEL") or OfflineModel()

hotel_finder = LlmAgent(
    name="hotel_finder",
    description="Finds and compares hotels.",
    model=model,
    instruction="Look up the traveller's hotel preferences in memory, then search for hotels and recommend one.",
    tools=[load_memory_tool, search_hotels],
    # So that every turn starts at the planner.
    disallow_transfer_to_parent=True,
)

root_agent = LlmAgent(
    name="trip_planner",
    model=model,
    instruction="Plan trips from {user:home_city?}. Remember lasting preferences, but never a budget.",
    tools=[remember_traveller],
    sub_agents=[hotel_finder],
)

app = App(name="travel", root_agent=root_agent, plugins=[TracePlugin()])

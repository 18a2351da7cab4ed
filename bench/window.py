"""Measures windows on a scratch `ctxstore dev`: prompt tokens by turn, and time at 100 and at 100,000 events.

    pip install -r bench/requirements.txt
    python bench/window.py --chart docs/window.svg

The conversation is made up of seeded random words. A stand-in for the model writes summaries of 300 words.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from ctxstore import Client

Fields = dict[str, Any]

TURNS = 500
PHRASE = "we could take the early train to a quiet hotel near old town and book two nights if it is under budget"
# Each has a window's options and the session's compaction settings.
STRATEGIES: dict[str, tuple[Fields, Fields]] = {
    "Full history": ({}, {}),
    "Last 10 turns": ({"last_turns": 10}, {}),
    "Budget of 8,000 tokens": ({"max_tokens": 8000}, {}),
    "The same budget, in steps": ({"max_tokens": 8000, "cache": {"min_tokens": 1024}}, {}),
    "A summary every 20 turns": ({}, {"interval": 20, "overlap": 1}),
    "A summary at 8,000 tokens": ({}, {"token_threshold": 8000}),
}


def words(rng: random.Random, low: int, high: int) -> str:
    return " ".join(rng.choices(PHRASE.split(), k=rng.randint(low, high)))


def turn(number: int) -> list[Fields]:
    """A question, a tool call, its result and an answer."""
    rng, tool = random.Random(number), {"id": f"call-{number}", "name": "search"}
    parts = [
        ("user", {"text": words(rng, 5, 40)}),
        ("agent", {"tool_call": {**tool, "arguments": {"json": json.dumps({"query": words(rng, 2, 6)})}}}),
        ("agent", {"tool_result": {**tool, "result": {"text": words(rng, 20, 160)}}}),
        ("agent", {"text": words(rng, 20, 140)}),
    ]
    return [{"invocation": f"turn-{number}", "author": author, "parts": [part]} for author, part in parts]


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()
        reply = {"choices": [{"message": {"content": words(random.Random(0), 300, 300)}}]}
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


async def new_session(client: Client) -> Fields:
    session = await client.sessions.create_session(app="bench", user="ada")
    return {"app": "bench", "user": "ada", "session": session.id}


async def prompt_tokens(client: Client, options: Fields, compaction: Fields) -> list[int]:
    where, tokens = await new_session(client), []
    await client.sessions.update_compaction(**where, compaction=compaction)
    for number in range(TURNS):
        question, *rest = turn(number)
        await client.sessions.append_event(**where, event=question)
        tokens.append((await client.sessions.get_window(**where, options=options)).tokens)
        await client.sessions.append_events(**where, events=rest)
        if compaction:
            # The user reads the answer, and meanwhile a summary that is due gets written.
            await asyncio.sleep(0.15)
    return tokens


async def print_costs(client: Client, rounds: int) -> None:
    sizes, sessions = (100, 100_000), []
    for size in sizes:
        sessions.append(where := await new_session(client))
        # A call that is never answered, which every window must reach back for.
        await client.sessions.append_events(**where, events=turn(-size)[:2])
        # Both end with the same turns, so their windows are alike.
        for first in range(-size // 4, 0, 25):
            events = [event for number in range(first, first + 25) for event in turn(number)]
            await client.sessions.append_events(**where, events=events)
            await client.sessions.get_window(**where, options={"last_turns": 1})

    print("| Median ms | 100 events | 100,000 events | Ratio |\n|---|---|---|---|")
    for name, options, appends in [
        ("Last 10 turns", {"last_turns": 10}, False),
        ("Budget of 4,000 tokens", {"max_tokens": 4000}, False),
        ("Last 10 turns, after each new turn", {"last_turns": 10}, True),
    ]:
        times: list[list[float]] = [[], []]
        for number in range(rounds):
            for where, taken in zip(sessions, times, strict=True):
                if appends:
                    await client.sessions.append_events(**where, events=turn(number))
                start = time.perf_counter()
                await client.sessions.get_window(**where, options=options)
                taken.append(1000 * (time.perf_counter() - start))
        short, long = map(statistics.median, times)
        print(f"| {name} | {short:.2f} | {long:.2f} | {long / short:.2f} |")


def draw(tokens: dict[str, list[int]], path: Path) -> None:
    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(3, 2, figsize=(10, 7), layout="constrained", sharex=True)
    for panel, (name, series) in zip(panels.flat, tokens.items(), strict=True):
        panel.plot(range(1, TURNS + 1), series, color="#0b6e4f", linewidth=1)
        panel.set(title=f"{name}: {sum(series) / 1e6:.1f}M in all", ylim=(0, max(10_000, 1.05 * max(series))))
        panel.yaxis.set_major_formatter("{x:,.0f}")
        panel.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Turn")
    figure.supylabel("Prompt tokens")
    figure.savefig(path, metadata={"Date": None})


async def measure(uri: str, args: argparse.Namespace) -> None:
    async with Client(uri) as client:
        if args.chart:
            series = await asyncio.gather(*(prompt_tokens(client, *strategy) for strategy in STRATEGIES.values()))
            draw(dict(zip(STRATEGIES, series, strict=True)), args.chart)
        if args.rounds:
            await print_costs(client, args.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", default="target/release/ctxstore")
    parser.add_argument("--rounds", type=int, default=200, help="of each timing; 0 skips them")
    parser.add_argument("--chart", type=Path)
    args = parser.parse_args()

    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    settings = {
        "CTXSTORE_CHAT_URL": f"http://127.0.0.1:{model.server_port}/v1",
        "CTXSTORE_CHAT_MODEL": "stand-in",
        "CTXSTORE_EMBEDDINGS": "off",
    }
    with tempfile.TemporaryDirectory() as scratch:
        dev = [args.binary, "dev", "--data-dir", f"{scratch}/dev", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(dev, stdout=subprocess.PIPE, text=True, env=os.environ | settings) as server:
            try:
                ready = next(line for line in server.stdout or () if "listening on" in line.lower())
                asyncio.run(measure(f"ctxstore://{ready.split()[-1]}", args))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()

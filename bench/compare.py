"""Times ctxstore beside its peers, in one run and on one PostgreSQL: the private one of a scratch `ctxstore dev`.

    pip install -r bench/requirements.txt
    python bench/compare.py --chart docs/speed.svg

It needs a release build, and pgbench and redis-server on the PATH.
"""

import argparse
import asyncio
import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import floor
import matplotlib.pyplot as plt
import psycopg
from google.adk.events import Event
from google.adk.integrations.redis import RedisSessionService, RedisSessionServiceConfig
from google.adk.sessions import DatabaseSessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from servers import dev, running
from stores import Adk, LangGraph, Worker, conversation

from ctxstore.adk import SessionService

Round = Callable[[], Awaitable[float]]
Connect = Callable[[], Worker]


async def write(worker: Worker, thread: Any, events: list[Event]) -> None:
    for event in events:
        await worker.append(thread, event)


async def checked_load(worker: Worker, thread: Any, events: list[Event]) -> Any:
    thread, ids = await worker.load(thread)
    if ids != [event.id for event in events]:
        raise SystemExit("a store did not return what it was given")
    return thread


async def appends(worker: Worker, _: Connect, at_once: int) -> Round:
    async def one_round() -> float:
        jobs = [(await worker.start(), conversation(40)) for _ in range(at_once)]
        began = time.perf_counter()
        await asyncio.gather(*(write(worker, *job) for job in jobs))
        taken = time.perf_counter() - began
        for job in jobs:
            await checked_load(worker, *job)
        return taken / (40 * at_once)

    return one_round


async def first_loads(worker: Worker, connect: Connect, length: int) -> Round:
    thread, events = await worker.start(), conversation(length)
    await write(worker, thread, events)

    async def one_round() -> float:
        newcomer = connect()
        await newcomer.load(await newcomer.start())
        began = time.perf_counter()
        await checked_load(newcomer, thread, events)
        taken = time.perf_counter() - began
        await newcomer.close()
        return taken

    return one_round


async def turns(worker: Worker, _: Connect, length: int) -> Round:
    thread, events = await worker.start(), conversation(length)
    await write(worker, thread, events)

    async def one_round() -> float:
        turn = conversation(4)
        began = time.perf_counter()
        await write(worker, await checked_load(worker, thread, events), turn)
        events.extend(turn)
        return time.perf_counter() - began

    return one_round


WORKLOADS = {
    "append": (appends, 1),
    "append, 16 at once": (appends, 16),
    "first load of 500 events": (first_loads, 500),
    "turn at 40 events": (turns, 40),
    "turn at 500 events": (turns, 500),
    "turn at 2,000 events": (turns, 2000),
}
# It rewrites the whole history on each append, so filling a longer session takes many minutes.
LONGEST = {"ADK Redis": 500}


async def through_python(stores: dict[str, Connect], rounds: int) -> dict[str, dict[str, float]]:
    """Median milliseconds by workload and store. The stores take turns, and a first round is not counted."""
    workers = {name: connect() for name, connect in stores.items()}
    medians = {}
    for workload, (prepare, size) in WORKLOADS.items():
        names = [name for name in stores if size <= LONGEST.get(name, size)]
        cases = [await prepare(workers[name], stores[name], size) for name in names]
        samples = [[await case() for case in cases] for _ in range(rounds + 1)][1:]
        medians[workload] = {name: 1000 * statistics.median(s[i] for s in samples) for i, name in enumerate(names)}
    for worker in workers.values():
        await worker.close()
    return medians


def draw(medians: dict[str, dict[str, float]], path: Path) -> None:
    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(3, 2, figsize=(10, 6), layout="constrained")
    for panel, (workload, row) in zip(panels.T.flat, medians.items(), strict=True):
        bars = panel.barh(list(row), list(row.values()), color=["#0b6e4f"] + ["#a9b0b7"] * len(row))
        panel.bar_label(bars, [f"{ms:.3g} ms" for ms in row.values()], padding=3)
        panel.set(title=workload, xticks=[], xlim=(0, 1.25 * max(row.values())))
        panel.invert_yaxis()
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", default="target/release/ctxstore")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=int, default=6, help="for each measurement over gRPC and of the floor")
    parser.add_argument("--chart", type=Path)
    args = parser.parse_args()

    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        uri = stack.enter_context(dev(args.binary, scratch / "dev"))
        redis = ["redis-server", "--port", "0", "--unixsocket", f"{scratch}/redis", "--dir", str(scratch)]
        stack.enter_context(running([*redis, "--appendonly", "yes", "--appendfsync", "always"], "ready to accept"))
        socket = quote(str(scratch / "dev/postgres"), safe="")
        with psycopg.connect(f"postgresql://postgres@/postgres?host={socket}", autocommit=True) as connection:
            connection.execute("CREATE DATABASE peers")
        postgres = f"postgresql://postgres@/peers?host={socket}"

        redis_config = RedisSessionServiceConfig(uri=f"unix://{scratch}/redis")
        stores: dict[str, Connect] = {
            "ctxstore": lambda: Adk(lambda: SessionService(uri=uri)),
            "ADK PostgreSQL": lambda: Adk(lambda: DatabaseSessionService(postgres.replace(":", "+asyncpg:", 1))),
            "ADK SQLite": lambda: Adk(lambda: SqliteSessionService(f"{scratch}/adk.db")),
            "ADK Redis": lambda: Adk(lambda: RedisSessionService(config=redis_config)),
            "LangGraph PostgreSQL": lambda: LangGraph(postgres),
        }
        one, many = (floor.appends_per_second(postgres, clients, args.seconds) for clients in (1, 64))
        bench = [args.binary, "bench", "append", "load", "--json", "--keep", f"--seconds={args.seconds}"]
        lines = subprocess.check_output(bench, env=os.environ | {"CTXSTORE_URI": uri}, text=True).splitlines()
        medians = asyncio.run(through_python(stores, args.rounds))

    print("| Over gRPC | p50 ms | p99 ms | calls/s |\n|---|---|---|---|")
    for row in map(json.loads, lines):
        print(f"| {row['name']} | {row['p50_ms']:.2f} | {row['p99_ms']:.2f} | {row['per_second']:,.0f} |")
    print(f"\nPostgreSQL alone: {1000 / one:.2f} ms an append from one client, {many:,.0f} a second from 64.\n")
    print("| Median ms | " + " | ".join(stores) + " |\n" + "|---" * (len(stores) + 1) + "|")
    for workload, times in medians.items():
        ours = times["ctxstore"]
        cells = [f"{times[name]:.3g} ({times[name] / ours:.1f}x)" if name in times else "" for name in list(stores)[1:]]
        print(f"| {workload} | {ours:.3g} | " + " | ".join(cells) + " |")
    if args.chart:
        draw(medians, args.chart)


if __name__ == "__main__":
    main()

"""Times memory search through a real server, for large users and for many users behind a small cache.

    python bench/memory_scale.py

Vectors are synthetic and come from an endpoint in this script, since the real model would need hours for so many.
Every query is embedded there too, at the same cost in each case, so the differences between rows are the store's.
"""

import argparse
import asyncio
import itertools
import json
import multiprocessing
import random
import statistics
import string
import tempfile
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from servers import dev

from ctxstore import Client

WORDS = ["".join(random.choices(string.ascii_lowercase, k=random.randrange(2, 10))) for _ in range(20_000)]
# As in real text, the nth most common word is n times rarer than the first.
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
VECTORS = [json.dumps([random.randint(-9, 9) for _ in range(384)], separators=(",", ":")) for _ in range(5000)]


class Embeddings(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        vectors = (VECTORS[zlib.crc32(text.encode()) % len(VECTORS)] for text in texts)
        body = '{"data":[' + ",".join(f'{{"index":{n},"embedding":{v}}}' for n, v in enumerate(vectors)) + "]}"
        self.wfile.write(f"HTTP/1.1 200 OK\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())


def text(words: int) -> str:
    return " ".join(random.choices(WORDS, cum_weights=WEIGHTS, k=words))


async def add(client: Client, user: str, count: int) -> None:
    for done in range(0, count, 1000):
        memories = [{"text": text(20)} for _ in range(min(1000, count - done))]
        await client.memories.add_memories(app="bench", user=user, memories=memories)


async def search(client: Client, user: str) -> float:
    """Milliseconds, of a search that had every vector."""
    while True:
        query, began = text(6), time.perf_counter()
        reply = await client.memories.search_memories(app="bench", user=user, query=query)
        if not reply.missing_vectors and not reply.words_only:
            return 1000 * (time.perf_counter() - began)


async def fill(uri: str, users: dict[str, int]) -> None:
    async with Client(uri, timeout=300) as client:
        for user, count in users.items():
            await add(client, user, count)
        for user in users:
            await search(client, user)


async def large_users(uri: str, users: dict[str, int], rounds: int) -> None:
    print("| Memories | First search, ms | Search | Straight after a write |\n|---|---|---|---|")
    async with Client(uri) as client:
        await search(client, "nobody")
        first = {user: await search(client, user) for user in users}
        warm = [{user: await search(client, user) for user in users} for _ in range(rounds)]
        for user, count in users.items():
            written = [await add(client, user, 1) or await search(client, user) for _ in range(rounds // 4)]
            usual = statistics.median(times[user] for times in warm)
            print(f"| {count:,} | {first[user]:,.1f} | {usual:.2f} | {statistics.median(written):.2f} |")


async def many_users(uri: str, users: list[str]) -> None:
    async with Client(uri) as client:
        # One pass in order fills the cache, and each user has left it again by their next turn.
        for user in users:
            await search(client, user)
        pairs = [(await search(client, user), await search(client, user)) for user in users]
    miss, hit = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"\n{len(users):,} users of 100 memories: a hit takes {hit:.2f} ms, and a miss {miss:.2f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", default="target/release/ctxstore")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 10_000, 100_000])
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=200)
    args = parser.parse_args()

    endpoint = ThreadingHTTPServer(("127.0.0.1", 0), Embeddings)
    multiprocessing.get_context("fork").Process(target=endpoint.serve_forever, daemon=True).start()
    model = {"CTXSTORE_EMBEDDING_URL": f"http://127.0.0.1:{endpoint.server_port}", "CTXSTORE_EMBEDDING_MODEL": "none"}
    large, many = {f"large-{size}": size for size in args.sizes}, {f"small-{n}": 100 for n in range(args.users)}
    # An index of 100 such memories takes about 100 KB.
    tenth = {"CTXSTORE_MEMORY_CACHE_BYTES": str(args.users * 10_000)}
    with tempfile.TemporaryDirectory() as scratch:
        with dev(args.binary, Path(scratch), **model) as uri:
            asyncio.run(fill(uri, large | many))
        with dev(args.binary, Path(scratch), **model) as uri:
            asyncio.run(large_users(uri, large, args.rounds))
        with dev(args.binary, Path(scratch), **model, **tenth) as uri:
            asyncio.run(many_users(uri, list(many)))


if __name__ == "__main__":
    main()

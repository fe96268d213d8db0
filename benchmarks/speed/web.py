"""`modstream serve` on one core: one client's wait, and many clients' rate beside that of `score`."""

import asyncio
import statistics
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import orjson

from benchmarks.speed.command import cost
from benchmarks.speed.figures import spread, table
from benchmarks.speed.machine import CORES, pinned
from tests.web.server import running

CLIENTS = (1, 64)


def http(run):
    """HTTP"""
    texts = run.posts.tweets
    for _ in range(run.repeats):
        score_seconds = cost(texts)
        for clients in CLIENTS:
            found = measure(texts, clients)
            found["% of `score`'s rate"] = 100 * found["posts a second"] * score_seconds
            for name, value in found.items():
                run.figures.add(f"{clients} {name}", value)
    rows = [[clients, *(spread(run.figures[f"{clients} {name}"]) for name in found)] for clients in CLIENTS]
    return table(["clients", *found], rows)


async def send(url: str, texts: list[str], clients: int) -> list[float]:
    """Each client keeps its connection, and sends a post when its last is answered. Gives every wait."""
    bodies = (orjson.dumps({"id": n, "text": text}) for n, text in enumerate(texts))
    waits = []

    async def client(session: aiohttp.ClientSession) -> None:
        for body in bodies:
            started = time.perf_counter()
            async with session.post(f"{url}/v1/moderate", data=body) as response:
                assert "decision" in orjson.loads(await response.read())
            waits.append(time.perf_counter() - started)

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    return waits


def measure(texts: list[str], clients: int) -> dict[str, float]:
    """On a new server, which has seen none of the words, as is so for `score`."""
    with TemporaryDirectory() as folder, ExitStack() as stack:
        with pinned(CORES[0]):
            server = stack.enter_context(running(Path(folder)))
        started = time.perf_counter()
        waits = asyncio.run(send(server.url, texts, clients))
        seconds = time.perf_counter() - started
        percentiles = statistics.quantiles(waits, n=100)
        return {
            "posts a second": len(texts) / seconds,
            "p50, ms": 1000 * percentiles[49],
            "p99, ms": 1000 * percentiles[98],
            "posts a batch": len(texts) / server.metric("modstream_batch_size_count"),
        }

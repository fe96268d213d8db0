"""Time `modstream serve` on one core: one client's wait, and many clients' rate beside that of `score`.

python -m benchmarks.serve DATA/offenseval2020/test_a.jsonl.gz
"""

import asyncio
import os
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import orjson
import typer

from benchmarks.speed.command import score
from stream.files import Layout, PostFile
from stream.settings import Settings
from tests.web.server import running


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


def measure(texts: list[str], clients: int, cores: list[int]) -> dict[str, float]:
    """On a new server, which has seen none of the words, as is so for `score`."""
    os.sched_setaffinity(0, {cores[0]})
    with TemporaryDirectory() as folder, running(Path(folder)) as server:
        os.sched_setaffinity(0, {cores[-1]})
        busy = server.metric("process_cpu_seconds_total")
        started = time.perf_counter()
        waits = asyncio.run(send(server.url, texts, clients))
        seconds = time.perf_counter() - started
        percentiles = statistics.quantiles(waits, n=100)
        return {
            "posts/s": len(texts) / seconds,
            "p50 ms": 1000 * percentiles[49],
            "p99 ms": 1000 * percentiles[98],
            "CPU-ms a post": 1000 * (server.metric("process_cpu_seconds_total") - busy) / len(texts),
            "posts a batch": len(texts) / server.metric("modstream_batch_size_count"),
        }


def main(file: Path, repeats: int = 3, clients: int = 64) -> None:
    """The server and `score` have the first core, and the clients the last. Figures are medians of runs."""
    cores = sorted(os.sched_getaffinity(0))
    with PostFile(file, Settings(), Layout()) as posts:
        texts = list(dict.fromkeys(post["text"] for post in posts if isinstance(post, dict)))
    os.sched_setaffinity(0, {cores[0]})
    seconds = statistics.median(score(texts).seconds - score(texts[:1]).seconds for _ in range(repeats))
    rate = len(texts) / seconds
    print(f"{len(texts):,} distinct posts. score, less its start-up: {rate:.0f} posts/s")
    for count in (1, clients):
        runs = [measure(texts, count, cores) for _ in range(repeats)]
        middle = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
        figures = ", ".join(f"{value:.2f} {name}" for name, value in middle.items())
        print(f"{count:3} at once: {middle['posts/s'] / rate:.0%} of score's rate, {figures}")


if __name__ == "__main__":
    typer.run(main)

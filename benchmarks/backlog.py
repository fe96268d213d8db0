"""Starts a worker on a backlog, and another on one ten times larger, and prints their memory and rate."""

import time

import typer

from benchmarks.services import services
from tests.worker.rig import TEXTS, Rig

# The larger backlog may take this factor of the smaller one's memory.
SAME = 1.1


def work_off(rig, posts):
    """Returns the worker's peak memory."""
    for number in range(posts):
        # Distinct texts from few words, or the model's bounded table of words would still be filling.
        words = " ".join(f"{number:,}".split(","))
        rig.put({"id": number, "text": f"{TEXTS[number % len(TEXTS)]} {words}"}, key=b"%d" % (number % 101))
        if number % 10_000 == 0:
            rig.flush()
    rig.flush()
    worker = rig.worker()
    started, before, peak = time.monotonic(), worker.metric("modstream_posts_total"), 0
    while (done := worker.metric("modstream_posts_total")) < posts:
        peak = max(peak, worker.megabytes())
        time.sleep(0.5)
    rate = (done - before) / (time.monotonic() - started)
    peak = max(peak, worker.megabytes())
    assert rig.compare().lost == 0
    print(f"| {posts:,} | {peak:.0f} | {rate:,.0f} |", flush=True)
    return peak


def main(posts: int = typer.Option(10_000, help="The smaller backlog.")):
    print("| backlog | peak MB | posts a second |\n|--:|--:|--:|")
    peaks = []
    with services() as servers:
        for size in (posts, 10 * posts):
            with Rig(*servers, partitions=6) as rig:
                peaks.append(work_off(rig, size))
    raise typer.Exit(0 if peaks[1] <= peaks[0] * SAME else 1)


if __name__ == "__main__":
    typer.run(main)

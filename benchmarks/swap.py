"""Releases and rolls back a model while a worker is under load, and prints its longest pause."""

import itertools
import time
from datetime import datetime

import typer

from benchmarks.services import services
from models.bundle import SHIPPED, Bundle
from stream.releases import promote, roll_back
from stream.shelf import Shelf
from tests.bundles import variant
from tests.worker.rig import Rig, until

MOST_SECONDS = 1.0
# A new model's table of words is empty, so the time after a swap counts too.
AFTER_SECONDS = 2.0


def main(rate: int = typer.Option(1000, help="Posts a second."), rounds: int = 5):
    with services() as servers, Rig(*servers) as rig:
        shelf = Shelf.from_settings(rig.settings)
        candidate = shelf.put(variant(rig.folder / "candidate", 0.1))
        worker = rig.worker(redis_url=rig.redis.url)
        rig.load(rate)
        time.sleep(AFTER_SECONDS)
        shipped = Bundle.open(SHIPPED).version
        steps = {
            "nothing": (lambda: None, shipped),
            "release": (lambda: promote(rig.settings, shelf, candidate), candidate),
            "rollback": (lambda: roll_back(rig.settings, shelf), shipped),
        }
        periods = {name: [] for name in steps}
        for _, (name, (act, model)) in itertools.product(range(rounds), steps.items()):
            started = time.time()
            act()
            until(lambda m=model: worker.metric("modstream_model_info", model=m), "the model is swapped")
            swapped = time.time()
            time.sleep(AFTER_SECONDS)
            periods[name].append((started, swapped, time.time()))
        outcome = rig.compare()
        batches = sorted({datetime.fromisoformat(event["scored_at"]).timestamp() for event in rig.events()})

    print("| during | seconds until it serves | longest pause, seconds |\n|---|--:|--:|")
    pauses = {}
    for name, times in periods.items():
        pauses[name] = max(
            after - before
            for before, after in itertools.pairwise(batches)
            if any(after > start and before < end for start, _, end in times)
        )
        served = "" if name == "nothing" else f"{max(swapped - start for start, swapped, _ in times):.1f}"
        print(f"| {name} | {served} | {pauses[name]:.2f} |")
    print(f"\n{outcome.records:,} posts, {outcome.lost} lost, {outcome.duplicated} duplicated")
    raise typer.Exit(1 if outcome.lost or outcome.violations or max(pauses.values()) >= MOST_SECONDS else 0)


if __name__ == "__main__":
    typer.run(main)

"""A steady load through two workers, with a random fault at each interval.

One worker is never the target, so that its memory can be watched from start to end.
"""

import random
import time

import typer

from benchmarks.services import services
from tests.worker.rig import Rig

# Longer than the default session, so that the group moves on.
FREEZE_SECONDS = 15
# Memory is flat if the run's second half peaks within this factor of its second quarter.
FLAT = 1.1


def freeze(target):
    target.freeze()
    time.sleep(FREEZE_SECONDS)
    target.resume()


def kill(server):
    server.kill()
    time.sleep(2)
    server.start()


STRIKES = {
    "worker killed": lambda rig, worker: worker.kill(),
    "worker stopped": lambda rig, worker: worker.stop(),
    "worker frozen": lambda rig, worker: freeze(worker),
    "broker restarted": lambda rig, worker: rig.kafka.restart(),
    "broker killed": lambda rig, worker: kill(rig.kafka),
    "broker frozen": lambda rig, worker: freeze(rig.kafka),
    "Redis killed": lambda rig, worker: kill(rig.redis),
    "Redis frozen": lambda rig, worker: freeze(rig.redis),
}


def main(
    posts: int = 1_000_000,
    rate: int = typer.Option(1000, help="Posts a second."),
    every: float = typer.Option(60, help="Seconds from one fault to the next."),
    seed: int = 0,
):
    chance, order, memory = random.Random(seed), [], []
    with (
        services(["--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"]) as (kafka, redis, folder),
        Rig(kafka, redis, folder, partitions=6, redis_url=redis.url) as rig,
    ):
        watched, target = rig.worker(), rig.worker()
        rig.load(rate, posts)
        started = struck = time.monotonic()
        print("seconds  posts in   watched MB  fault")
        while rig.sent < posts:
            time.sleep(1)
            assert watched.running, watched.log.read_text()
            memory.append(watched.megabytes())
            if time.monotonic() - struck < every:
                continue
            # Every kind comes once before any comes again.
            order = order or chance.sample(list(STRIKES), len(STRIKES))
            name, struck = order.pop(), time.monotonic()
            print(f"{struck - started:7.0f}  {rig.sent:9,}  {memory[-1]:10.0f}  {name}", flush=True)
            STRIKES[name](rig, target)
            if not target.running:
                target = rig.spawn()
        rig.settle(seconds=3600)
        outcome = rig.compare()
    warm, late = max(memory[len(memory) // 4 : len(memory) // 2]), max(memory[len(memory) // 2 :])
    print(f"{outcome.records:,} posts in, {outcome.lost} lost, {outcome.duplicated:,} duplicated")
    print(f"other violations of the guarantee: {dict(outcome.violations) or 'none'}")
    print(f"peak memory: {warm:.0f} MB in the second quarter, {late:.0f} MB in the second half")
    kept = outcome.records == posts and not outcome.lost and not outcome.violations
    raise typer.Exit(0 if kept and late <= warm * FLAT else 1)


if __name__ == "__main__":
    typer.run(main)

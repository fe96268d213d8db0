"""Kafka to Kafka."""

from itertools import cycle, islice

import numpy as np
import redis

from benchmarks.speed.figures import spread, table
from benchmarks.speed.line import line
from benchmarks.speed.machine import CORES, peak_megabytes, timed
from benchmarks.speed.posts import evenly, wave
from benchmarks.speed.scoring import COLD, HOT, OFF, WAVE, WAVE_REDIS, cache_table
from stream.following import warmed_up
from stream.settings import load_settings

# By the functions in no_model.py, each with the posts of a repeat.
PIPELINES = {
    "ours": ("`modstream worker`", 60_000),
    "agent": ("a usual Faust agent", 6000),
    "client": ("a bare loop on librdkafka", 60_000),
}
IDLE_RATE = 20


def pipeline(run):
    """The pipeline, without the model"""
    figures = run.figures
    for kind, (_, count) in PIPELINES.items():
        distinct = (f"{text} {number}" for number, text in enumerate(cycle(run.posts.tweets)))
        with line(run.servers, module=["benchmarks.speed.no_model", kind]) as running:
            for _ in range(run.repeats):
                costs = running.work_off(list(islice(distinct, run.posts.size(count))))
                figures.add(kind, costs.worker_seconds)
                figures.add(f"{kind} rate", 1 / costs.seconds)
                figures.add(f"{kind} broker", costs.broker_seconds)
    rows = [
        [
            name,
            spread(figures[kind], 1e6),
            spread(figures[f"{kind} rate"]),
            spread(figures.ratios("agent", kind)),
        ]
        for kind, (name, _) in PIPELINES.items()
    ]
    return table(["", "CPU-µs a post", "posts a second", "times the agent, by CPU"], rows)


def worker(run):
    """One worker"""
    texts, figures = run.posts.tweets, run.figures
    for _ in range(run.repeats):
        figures.add(
            "model", timed(warmed_up(load_settings(device="cpu"), None).moderate, texts)[0] / len(texts)
        )
        with line(run.servers) as running:
            top = running.work_off(texts)
            _note(figures, "top", top)
            figures.add("ready", running.seconds_to_ready)
            figures.add("MB", peak_megabytes(running.workers[0].process))
            figures.add(
                "flagged", running.workers[0].metric("modstream_posts_total", decision="review") / len(texts)
            )
        with line(run.servers) as running:
            _note(figures, "half", *running.trickle(texts, 0.5 / top.seconds))
            _note(figures, "idle", *running.trickle(run.posts.everyday(3 * IDLE_RATE), IDLE_RATE))
    rows = [
        [
            "the model alone",
            spread([1 / each for each in figures["model"]]),
            spread(figures["model"], 1e3),
            *[""] * 3,
        ]
    ]
    for load, name in {"top": "a backlog", "half": "half that rate", "idle": "nearly idle"}.items():
        costs = [spread(figures[f"{load} {who}_seconds"], 1e3) for who in ("worker", "broker")]
        waits = [spread(figures[f"{load} {p}"], 1e3) if load != "top" else "" for p in ("p50", "p99")]
        rows.append([name, spread(figures[f"{load} rate"]), *costs, *waits])
    return table(["", "posts a second", "CPU-ms a post", "the broker's", "p50, ms", "p99, ms"], rows)


def _note(figures, load, costs, waits=None):
    figures.add(f"{load} rate", 1 / costs.seconds)
    for name, value in costs._asdict().items():
        figures.add(f"{load} {name}", value)
    for percent in (50, 99) if waits else ():
        figures.add(f"{load} p{percent}", float(np.percentile(waits, percent)))


def worker_cache(run):
    """The cache, in a worker"""
    texts, figures = evenly(run.posts.tweets, run.posts.size(2000)), run.figures
    url = run.servers[1].url
    with redis.Redis.from_url(url) as client:
        for _ in range(run.repeats):
            for name, posts in {OFF: texts, WAVE: wave(texts), WAVE_REDIS: wave(texts)}.items():
                client.flushall()
                with line(run.servers, redis_url=url if name == WAVE_REDIS else "none") as running:
                    figures.add(name, running.work_off(posts).worker_seconds)
            client.flushall()
            with line(run.servers, redis_url=url) as running:
                before = _redis_totals(client)
                figures.add(COLD, running.work_off(texts).worker_seconds)
                for name, total in _redis_totals(client).items():
                    figures.add(name, (total - before[name]) / len(texts))
                # `used_memory` moves with the connections' buffers too.
                figures.add(
                    "Redis bytes",
                    float(np.mean([client.memory_usage(key) for key in client.scan_iter(count=1000)])),
                )
                figures.add(HOT, running.work_off(texts * 5).worker_seconds)
    return cache_table(figures)


def _redis_totals(client):
    info = client.info()
    return {
        "Redis seconds": info["used_cpu_user"] + info["used_cpu_sys"],
        "Redis traffic": info["total_net_input_bytes"] + info["total_net_output_bytes"],
    }


def scale(run):
    """One core and two"""
    first, second = CORES[:2]
    # Each worker gets as many posts, since a longer run has more of its words remembered.
    shapes = {
        "one worker on one core": ([[first]], 1),
        "two workers on two": ([[first], [second]], 1),
        "one worker with two threads": ([[first, second]], 2),
    }
    for _ in range(run.repeats):
        for name, (cores, threads) in shapes.items():
            with line(run.servers, cores, threads=threads) as running:
                run.figures.add(name, 1 / running.work_off(run.posts.everyday(3000 * len(cores))).seconds)
    one = next(iter(shapes))
    rows = [[name, spread(run.figures[name]), spread(run.figures.ratios(name, one))] for name in shapes]
    return table(["", "posts a second", "times the first row"], rows)

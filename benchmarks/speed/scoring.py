"""`score` on each kind of traffic, with each state of the cache, and at each size."""

from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import redis

from benchmarks.speed.command import cost, score
from benchmarks.speed.figures import number, spread, table
from benchmarks.speed.posts import wave
from deploy.local.servers import Redis

LENGTHS = (1000, 10_000, 100_000)
SIZES = (100_000, 1_000_000)
OFF, COLD, HOT = "distinct posts, no Redis", "distinct posts, cold Redis", "the same again, hot Redis"
WAVE, WAVE_REDIS = "spam wave, no Redis", "spam wave, cold Redis"


def whole(run):
    """The whole command"""
    rows = []
    for name, texts in {"one post": ["shut up, you 1d10t"], "tweets": run.posts.tweets}.items():
        for _ in range(run.repeats):
            usage = score(texts)
            run.figures.add(f"{name} seconds", usage.seconds)
            run.figures.add(f"{name} MB", usage.megabytes)
        rows.append(
            [f"{len(texts):,}", *(spread(run.figures[f"{name} {unit}"]) for unit in ("seconds", "MB"))]
        )
    return table(["posts", "seconds", "peak MB"], rows)


def traffic(run):
    """Kinds of traffic"""
    posts = run.posts
    kinds = {"chat lines": posts.chat, "harmless tweets": posts.harmless, "long comments": posts.comments}
    kinds |= {f"{length:,} characters": posts.cut(length) for length in LENGTHS}
    for _ in range(run.repeats):
        for name, texts in kinds.items():
            run.figures.add(name, cost(texts))
    rows = []
    for name, texts in kinds.items():
        costs, length = run.figures[name], mean(map(len, texts))
        rows.append(
            [name, f"{len(texts):,}", number(length), spread(costs, 1e3), spread(costs, 1e6 / length)]
        )
    return table(["posts", "count", "characters", "ms a post", "µs a character"], rows)


def cache(run):
    """The cache, in `score`"""
    texts, figures = run.posts.tweets, run.figures
    with (
        TemporaryDirectory(prefix="modstream-") as folder,
        Redis(Path(folder)) as server,
        redis.Redis.from_url(server.url) as client,
    ):
        cached = ("--redis-url", server.url)
        for _ in range(run.repeats):
            figures.add(OFF, cost(texts))
            client.flushall()
            figures.add(COLD, cost(texts, *cached))
            # Ten times over, or the start would drown it.
            figures.add(HOT, cost(texts * 10, *cached))
            figures.add(WAVE, cost(wave(texts)))
            client.flushall()
            figures.add(WAVE_REDIS, cost(wave(texts), *cached))
    return cache_table(figures)


def cache_table(figures):
    names = (OFF, COLD, HOT, WAVE, WAVE_REDIS)
    rows = [[name, spread(figures[name], 1e3), spread(figures.ratios(OFF, name))] for name in names]
    return table(["posts", "ms a post", "times the first row's rate"], rows)


def million(run):
    """Memory, by the size of the file"""
    rows = []
    for size in SIZES:
        count = run.posts.size(size)
        usage = score(run.posts.numbered_chat(count))
        run.figures.add(f"{size} MB", usage.megabytes)
        rows.append([f"{count:,}", number(usage.cpu_seconds), number(usage.megabytes)])
    return table(["chat lines", "CPU seconds", "peak MB"], rows)

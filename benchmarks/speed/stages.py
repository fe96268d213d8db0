"""Where the time goes, between a file and its events."""

import io
import time
from collections import Counter

from benchmarks.speed.command import file_of
from benchmarks.speed.figures import spread, table
from benchmarks.speed.machine import timed
from models.bundle import SHIPPED, Bundle
from models.moderator import Moderator
from models.onnx_engine import OnnxEngine
from stream.files import PostFile
from stream.following import WARM_UP
from stream.labeller import Labeller
from stream.policy import PolicyFile
from stream.settings import FieldSettings
from stream.writers import writer


def stages(run):
    """Time by stage"""
    kinds = {"tweets": run.posts.tweets, "chat lines": run.posts.chat, "disguised abuse": run.posts.disguised}
    for _ in range(run.repeats):
        for kind, texts in kinds.items():
            with file_of(texts) as path:
                _, found = timed(_by_stage, path, len(texts))
            for stage, value in found.items():
                run.figures.add(f"{kind} {stage}", value)
    rows = [[stage, *(spread(run.figures[f"{kind} {stage}"]) for kind in kinds)] for stage in found]
    return table(["µs a post", *kinds], rows)


def _by_stage(path, count):
    spent = Counter()

    def watched(name, function):
        def call(*arguments):
            started = time.thread_time()
            result = function(*arguments)
            spent[name] += 1e6 * (time.thread_time() - started) / count
            return result

        return call

    bundle = Bundle.open(SHIPPED)
    engine = OnnxEngine(bundle, 1)
    moderator = Moderator(bundle, engine)
    moderator.moderate(WARM_UP)
    for owner, name in ((engine, "early"), (engine, "late"), (engine, "rank"), (moderator, "moderate")):
        setattr(owner, name, watched(name, getattr(owner, name)))
    label = watched("label", Labeller(moderator, PolicyFile(None)).label)
    write = watched("write", writer("jsonl", io.BytesIO()))
    with PostFile(path, FieldSettings()) as file:
        batches = watched("read", list)(file.batches(file))
    exits = 0
    for batch in batches:
        labelled = label(batch)
        write(labelled.events)
        exits += labelled.early_exits
    return {
        "read and parse": spent["read"],
        "text work, before and after the network": spent["moderate"]
        - sum(spent[name] for name in ("early", "late", "rank")),
        "shared layer, early heads and edits": spent["early"] + spent["rank"],
        "deep layers": spent["late"],
        "policy and event": spent["label"] - spent["moderate"],
        "encode": spent["write"],
        "(early exits, % of posts)": 100 * exits / count,
    }

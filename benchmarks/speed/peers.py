"""`score` beside Detoxify."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.speed.command import cost
from benchmarks.speed.figures import spread, table
from benchmarks.speed.machine import timed
from benchmarks.speed.posts import evenly
from models.bundle import SHIPPED, Bundle
from trainer.corpus import Corpus

TWEETS, EVERYDAY, NO_EXIT = "`offenseval2020/test_a`", "`tweeteval_sentiment/test`", "the same, no early exit"
ABUSE, DISGUISED = "its offensive posts", "those, disguised"
TIMES_MORE_FOR_TUNED = 4


def peers(run):
    """Beside Detoxify"""
    from benchmarks.speed.detoxify import BATCH_POSTS, AsItShips, Tuned

    posts, figures = run.posts, run.figures
    shipped = AsItShips()
    tuned = Tuned(shipped, [row["text"] for row in Corpus(run.data, 200).rows("olid", "train")])
    for peer in (shipped, tuned):
        peer.predict(posts.tweets[:4])
    # With the batches that Detoxify as it ships gets in each repeat.
    kinds = {
        TWEETS: (posts.tweets, 8),
        NO_EXIT: (posts.tweets, 8),
        ABUSE: (posts.abuse, 3),
        DISGUISED: (posts.disguised, 3),
        EVERYDAY: (posts.everyday(), 5),
    }
    gaps, rows = [], []
    with TemporaryDirectory(prefix="modstream-") as folder:
        thorough = _without_early_exit(Path(folder) / "model")
        for turn in range(run.repeats):
            for name, (texts, batches) in kinds.items():
                figures.add(f"{name} ours", cost(texts, *(["--model", thorough] if name == NO_EXIT else [])))
                if name == NO_EXIT:
                    continue
                more = evenly(texts, posts.size(TIMES_MORE_FOR_TUNED * batches * BATCH_POSTS), turn)
                seconds, rough = timed(tuned.predict, more)
                figures.add(f"{name} tuned", seconds / len(more))
                some = more[::TIMES_MORE_FOR_TUNED]
                seconds, exact = timed(shipped.predict, some)
                figures.add(f"{name} shipped", seconds / len(some))
                gaps += np.abs(exact - rough[::TIMES_MORE_FOR_TUNED])[:, 0].tolist()
    for peer in ("shipped", "tuned"):
        figures[f"{NO_EXIT} {peer}"] = figures[f"{TWEETS} {peer}"]
    for name, (texts, batches) in kinds.items():
        costs = [spread(figures[f"{name} {who}"], 1e3) for who in ("ours", "shipped", "tuned")]
        times = [spread(figures.ratios(f"{name} {peer}", f"{name} ours")) for peer in ("shipped", "tuned")]
        rows.append([name, f"{len(texts):,}", posts.size(batches * BATCH_POSTS), *costs, *times])
    header = ["posts", "count", "sample", "`score`, ms", "as it ships, ms", "tuned, ms"]
    return (
        table([*header, "times as it ships", "times tuned"], rows)
        + f"\nTuning moved Detoxify's toxicity by {np.mean(gaps):.4f} on average, {max(gaps):.2f} at most.\n"
    )


def _without_early_exit(folder):
    manifest = Bundle.open(SHIPPED).manifest
    never = manifest.calibration.model_copy(update={"exit_below": 0.0})
    return Bundle.seal(
        shutil.copytree(SHIPPED, folder), manifest.model_copy(update={"calibration": never})
    ).folder

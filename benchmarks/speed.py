"""Time `modstream score` beside Detoxify, on the same posts and the same core.

python -m benchmarks.speed DATA/offenseval2020/test_a.jsonl.gz
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import torch
import typer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from models.moderator import Moderator
from stream.files import Layout, PostFile
from stream.settings import Settings

DETOXIFY = "unitary/toxic-bert"


def time_score(texts: list[str]) -> float:
    """Seconds for the whole command, start-up included, with no cache."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "posts.jsonl"
        path.write_bytes(b"\n".join(orjson.dumps({"id": n, "text": text}) for n, text in enumerate(texts)))
        command = [sys.executable, "-m", "modstream", "score", path, "--device", "cpu", "--redis-url", "none"]
        started = time.perf_counter()
        events = subprocess.check_output(command)
        seconds = time.perf_counter() - started
    assert events.count(b"\n") == len(texts)
    return seconds


def time_detoxify(texts: list[str]) -> float:
    """Seconds for the steps of Detoxify's `predict` on its `original` model, in batches of 32."""
    tokenizer = AutoTokenizer.from_pretrained(DETOXIFY)
    model = AutoModelForSequenceClassification.from_pretrained(DETOXIFY).eval()
    started = time.perf_counter()
    with torch.no_grad():
        for start in range(0, len(texts), 32):
            inputs = tokenizer(texts[start : start + 32], return_tensors="pt", truncation=True, padding=True)
            model(**inputs).logits.sigmoid().tolist()
    return time.perf_counter() - started


def main(file: Path, repeats: int = 5, detoxify_every: int = 1) -> None:
    """Detoxify runs once, on every `detoxify_every`th post."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    with PostFile(file, Settings(), Layout()) as posts:
        texts = list(dict.fromkeys(post["text"] for post in posts if isinstance(post, dict)))

    start_up = statistics.median(time_score(texts[:1]) for _ in range(repeats))
    runs = sorted(time_score(texts) for _ in range(repeats))
    sample = texts[::detoxify_every]
    theirs = time_detoxify(sample) / len(sample)
    print(f"{len(texts):,} distinct posts on one core; score took {runs[0]:.2f} to {runs[-1]:.2f} s")
    for name, seconds in (
        (f"Detoxify, loaded ({len(sample):,} posts)", theirs),
        ("modstream score, whole command", statistics.median(runs) / len(texts)),
        (
            f"modstream score, less {start_up:.2f} s to start",
            (statistics.median(runs) - start_up) / len(texts),
        ),
    ):
        print(
            f"{name:42} {1000 * seconds:7.2f} ms a post {1 / seconds:7.0f} posts/s {theirs / seconds:6.1f}x"
        )

    moderator = Moderator.load(device="cpu")
    together = moderator.moderate(texts)
    moves = [
        abs(verdict["scores"]["risk"] - moderator.moderate([text])[0]["scores"]["risk"])
        for text, verdict in zip(texts, together, strict=True)
        if "scores" in verdict
    ]
    print(f"Early exits: {statistics.mean(verdict['early_exit'] for verdict in together):.0%}")
    print(f"Largest move in risk between a post alone and in a batch: {max(moves):.4f}")


if __name__ == "__main__":
    typer.run(main)

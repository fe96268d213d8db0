"""Hold the GPU engine to the CPU engine, then time it beside Detoxify's architecture on the same card.

python -m benchmarks.gpu [--file POSTS]. It downloads nothing, and exits with 1 if the engines disagree.
"""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random
from threading import Barrier
from typing import Annotated, Literal

import numpy as np
import orjson
import torch
import typer
from tokenizers import Tokenizer

from models.bundle import SHIPPED, Bundle
from models.moderator import Moderator
from models.torch_engine import TorchEngine
from models.verdict import Verdict
from stream.files import Layout, PostFile
from stream.labeller import Labeller
from stream.policy import PolicyFile
from stream.settings import Settings
from trainer import madeup

WIDER_THAN_ANY_BUCKET = "qzxj" * 20 + "-qzxjqzxjqzxjqzxj" * 7
AWKWARD = ["u r a l0ser lol", "so st*pid", "", "you fool, " * 60, WIDER_THAN_ANY_BUCKET]
_CHECKED = 1000
_BATCH = 512  # As a worker's.
_PEER_TOKENS = 8192

Scorer = Callable[[list[str]], object]


def made_up(count: int) -> list[str]:
    """Distinct posts of one to three sentences. One in five is abusive."""
    rng = Random(0)
    templates = madeup.templates()
    harmless = [template for template in templates if template.harm == 0]
    abusive = [template for template in templates if template.harm]
    posts: dict[str, None] = {}
    while len(posts) < count:
        drawn = rng.choices(abusive if rng.random() < 0.2 else harmless, k=rng.randint(1, 3))
        posts[" ".join(madeup.fill(template, 1, rng)[0].text for template in drawn)] = None
    return list(posts)


def differences(expected: Sequence[Verdict], found: Sequence[Verdict]) -> dict[str, tuple[float, float]]:
    """Each with its limit. The CPU engine rounds its activations to int8, so none is expected to be zero."""
    pairs = [(ours, theirs) for ours, theirs in zip(expected, found, strict=True) if "scores" in ours]
    gaps = [abs(ours["scores"]["risk"] - theirs["scores"]["risk"]) for ours, theirs in pairs]

    def unlike(key: Literal["edits", "spans", "early_exit"]) -> float:
        return statistics.mean(ours[key] != theirs[key] for ours, theirs in pairs)

    return {
        "mean gap in risk": (float(np.mean(gaps)), 0.01),
        "95th percentile of that gap": (float(np.quantile(gaps, 0.95)), 0.04),
        "share with other edits": (unlike("edits"), 0.03),
        "share with another exit": (unlike("early_exit"), 0.05),
        "share with other spans": (unlike("spans"), 0.15),
    }


def through_a_swap(load: Callable[[], Moderator], texts: list[str]) -> dict[str, list[Verdict]]:
    """As in a worker: one model serves while another thread loads the next, and is then dropped."""
    moderator = load()
    verdicts = {"at first": moderator.moderate(texts)}
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(load)
        verdicts["during a swap"] = moderator.moderate(texts)
        while not loading.done():
            verdicts["during a swap"] = moderator.moderate(texts)
    moderator = loading.result()
    torch.cuda.empty_cache()  # So that a graph which still points into the old model's memory fails.
    return verdicts | {"after it": moderator.moderate(texts)}


def on_torch(device: str, bucketed: bool = True) -> Moderator:
    bundle = Bundle.open(SHIPPED)
    return Moderator(bundle, TorchEngine(bundle, device, bucketed=bucketed))


def check(texts: list[str], device: str) -> bool:
    expected = Moderator.load(device="cpu").moderate(texts)
    runs = through_a_swap(partial(on_torch, device), texts)
    tables = [differences(expected, found) for found in runs.values()]
    print(f"{statistics.mean(verdict['early_exit'] for verdict in expected):.0%} of the posts exit early.\n")
    print(f"| against the CPU engine, {len(texts):,} posts | {' | '.join(runs)} | limit |")
    print("|---|--:|--:|--:|--:|")
    for name, (_, limit) in tables[0].items():
        print(f"| {name} | {' | '.join(f'{table[name][0]:.4f}' for table in tables)} | {limit} |", flush=True)
    return all(value <= limit for table in tables for value, limit in table.values())


def ours(moderator: Moderator) -> Scorer:
    """From texts to events in JSON, with no cache."""
    labeller = Labeller(moderator, PolicyFile(None))

    def score(texts: list[str]) -> list[bytes]:
        labelled = labeller.label([{"id": str(number), "text": text} for number, text in enumerate(texts)])
        if labelled.failures:
            raise RuntimeError("the model failed on a post")
        return [orjson.dumps(event) for event in labelled.events]

    return score


def detoxify(device: str) -> dict[str, Scorer]:
    """`original` is BERT-base with six outputs, and has our subwords. Random weights take the same time."""
    from transformers import BertConfig, BertForSequenceClassification

    with torch.device(device):
        model = BertForSequenceClassification(BertConfig(num_labels=6)).eval()
    model.to(torch.float32 if device == "cpu" else torch.float16)
    tokenizer = Tokenizer.from_str(Bundle.open(SHIPPED).vocabulary().tokenizer.to_str())
    tokenizer.enable_truncation(model.config.max_position_embeddings)

    @torch.inference_mode()
    def forward(rows: list[list[int]], step: int) -> list[list[float]]:
        ids = np.zeros((len(rows), -(-max(map(len, rows)) // step) * step), np.int64)
        for padded, row in zip(ids, rows, strict=True):
            padded[: len(row)] = row
        inputs = torch.from_numpy(ids).to(device)
        return model(input_ids=inputs, attention_mask=inputs != 0).logits.sigmoid().tolist()

    def encoded(texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]

    def by_length(texts: list[str]) -> None:
        rows = sorted(encoded(texts), key=len, reverse=True)
        while rows:
            count = _PEER_TOKENS // len(rows[0])
            forward(rows[:count], 8)
            del rows[:count]

    return {
        "Detoxify, batches of 32": lambda texts: [forward(encoded(some), 1) for some in _cut(texts, 32)],
        "Detoxify, sorted by length": by_length,
    }


def contenders(device: str) -> Iterator[tuple[str, Scorer]]:
    """Detoxify first, so that it has torch's own choice of attention kernel, which our engine narrows."""
    yield from detoxify(device).items()
    yield "modstream, without buckets and graphs", ours(on_torch(device, bucketed=False))
    yield "modstream", ours(on_torch(device))


def rates(texts: list[str], device: str, seconds: float, repeats: int, together: Barrier) -> dict[str, list]:
    """Posts a second in this process, which starts each repeat together with the others."""
    torch.set_num_threads(1)
    batches = _cut(texts, _BATCH)

    def rate(score: Scorer) -> float:
        together.wait()
        posts, started, endless = 0, time.perf_counter(), cycle(batches)
        while (spent := time.perf_counter() - started) < seconds:
            score(batch := next(endless))
            posts += len(batch)
        return posts / spent

    found = {}
    try:
        for name, score in contenders(device):
            for batch in batches:
                score(batch)
            found[name] = [rate(score) for _ in range(repeats)]
    except BaseException:
        together.abort()  # Else the others would wait for ever.
        raise
    return found


def race(processes: int, work: Callable[[Barrier], dict[str, list]]) -> None:
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        each = list(pool.map(work, [manager.Barrier(processes)] * processes))
    totals = {name: np.sum([found[name] for found in each], axis=0) for name in each[0]}
    for name, total in totals.items():
        ratio = np.median(totals["modstream"]) / np.median(total)
        spread = f"{total.min():,.0f} to {total.max():,.0f}"
        print(f"| {processes} | {name} | {np.median(total):,.0f} | {spread} | {ratio:.2f} |", flush=True)


def _cut(texts: list[str], size: int) -> list[list[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def main(
    device: Literal["cuda", "cpu"] = "cuda",
    file: Annotated[
        Path | None, typer.Option(help="Posts, as `score` reads them. Else made-up ones.")
    ] = None,
    posts: Annotated[int, typer.Option(min=1)] = 4096,
    processes: Annotated[
        list[int] | None,
        typer.Option(min=1, help="On the card. Repeatable. Else 1, and one a core up to 16."),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.01, help="For each repeat.")] = 3,
    repeats: Annotated[int, typer.Option(min=1)] = 3,
) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU; --device cpu --posts 32 tries the command without one")
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # A core for each process, theirs as ours.
    torch.set_num_threads(1)
    if file:
        with PostFile(file, Settings(), Layout()) as read:
            texts = list(dict.fromkeys(post["text"] for post in read if isinstance(post, dict)))[:posts]
    else:
        texts = made_up(posts)
    cores = len(os.sched_getaffinity(0))
    card = torch.cuda.get_device_name() if device == "cuda" else "No GPU, so single precision and no graphs"
    print(f"{card}; {cores} cores; torch {torch.__version__}; {len(texts):,} posts.")
    if not check([*texts[:_CHECKED], *AWKWARD], device):
        raise SystemExit("the engines disagree")
    print("\n| processes | | posts a second | range | modstream's rate over this |\n|--:|---|--:|--:|--:|")
    for count in processes or sorted({1, min(cores, 16)}):
        race(count, partial(rates, texts, device, seconds, repeats))


if __name__ == "__main__":
    typer.run(main)

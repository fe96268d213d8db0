"""Batches whose posts are all as long as one another, so that no network needs padding or a mask."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from random import Random

import torch

_ANSWERED_AT_ONCE = 64

# On a CPU, torch has oneDNN compile a kernel for each shape, and keeps 1,024. These batches have far more.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "65536")


def shuffled[Item](items: Sequence[Item], lengths: Sequence[int], size: int, rng: Random) -> list[list[Item]]:
    """One epoch."""
    batches = _alike(rng.sample(range(len(items)), len(items)), lengths, size)
    return [[items[index] for index in batch] for batch in rng.sample(batches, len(batches))]


@torch.no_grad()
def answered[Item, Answer](
    items: Sequence[Item], lengths: Sequence[int], answer: Callable[[list[Item]], Iterable[Answer]]
) -> list[Answer]:
    """An answer for each item, in order."""
    answers: dict[int, Answer] = {}
    for batch in _alike(range(len(items)), lengths, _ANSWERED_AT_ONCE):
        answers.update(zip(batch, answer([items[index] for index in batch]), strict=True))
    return [answers[index] for index in range(len(items))]


def _alike(order: Iterable[int], lengths: Sequence[int], size: int) -> list[list[int]]:
    groups = defaultdict(list)
    for index in order:
        groups[lengths[index]].append(index)
    return [group[start : start + size] for group in groups.values() for start in range(0, len(group), size)]

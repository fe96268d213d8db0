"""The papers' classification tasks, and their rows for training and for development."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from math import ceil
from operator import itemgetter
from random import Random
from typing import NamedTuple
from zlib import crc32

from models.errors import ModstreamError
from trainer.corpus import Corpus, Row, key, text_of

_DEVELOPMENT_SHARE = 0.1
_test_keys = cache(Corpus.test_keys)


class Task(NamedTuple):
    source: str
    label: Callable[[Row], str | None]
    classes: tuple[str, ...]
    harmless: str | None  # None where every post is offensive.
    averaging: str  # Of F1 over the classes.
    tests: Mapping[str, tuple[str, str]]  # A set and a split, by title.


class Labelled(NamedTuple):
    text: str
    label: str


def _offenseval(level: str, classes: tuple[str, ...], harmless: str | None) -> Task:
    tests = {"OffensEval 2020": ("offenseval2020", f"test_{level}"), "OLID": ("olid", f"test_{level}")}
    return Task("olid", itemgetter(f"label_{level}"), classes, harmless, "macro", tests)


TASKS = {
    "trac1": Task(
        "trac1",
        itemgetter("label"),
        ("NAG", "CAG", "OAG"),
        "NAG",
        "weighted",
        {"FB": ("trac1", "test_fb"), "TW": ("trac1", "test_tw")},
    ),
    "olid": Task(
        "olid", itemgetter("label_a"), ("NOT", "OFF"), "NOT", "weighted", {"OLID": ("olid", "test_a")}
    ),
    "hsol": Task(
        "hsol",
        lambda row: ("hate", "offensive", "neither")[row["class"]],
        ("neither", "offensive", "hate"),
        "neither",
        "weighted",
        {"HSOL": ("hsol", "test")},
    ),
    "jigsaw": Task(
        "ktc_binary",
        lambda row: "toxic" if row["toxic"] else "clean",
        ("clean", "toxic"),
        "clean",
        "weighted",
        {"Jigsaw": ("ktc_binary", "test")},
    ),
    "a": _offenseval("a", ("NOT", "OFF"), "NOT"),
    "b": _offenseval("b", ("UNT", "TIN"), None),
    "c": _offenseval("c", ("IND", "GRP", "OTH"), None),
}


def examples(corpus: Corpus, name: str) -> tuple[list[Labelled], list[Labelled]]:
    """A task's posts for training and for development. People labelled all of the latter."""
    task = TASKS[name]

    def labelled(split: str) -> list[Labelled]:
        rows = untested(corpus, task.source, split)
        return [Labelled(row["text"], label) for row in rows if (label := task.label(row))]

    train, dev = (labelled("train"), labelled("dev")) if name == "trac1" else hold_back(labelled("train"))
    if name == "b":
        train += [
            Labelled(row["text"], "UNT" if row["unt_conf_mean"] >= 0.5 else "TIN")
            for row in untested(corpus, "solid_train_b", "train")
        ]
    if not train or not dev:
        raise ModstreamError(f"{task.source} has too few labelled rows to train on")
    return train, dev


def untested(corpus: Corpus, name: str, split: str) -> list[Row]:
    """The rows that match no row of any test split, in the order of their texts' hashes."""
    keyed = [(key(text_of(row)), row) for row in corpus.rows(name, split)]
    keyed.sort(key=lambda pair: crc32(pair[0].encode()))
    return [row for text, row in keyed if text not in _test_keys(corpus)]


def hold_back[Part](rows: Iterable[Part]) -> tuple[list[Part], list[Part]]:
    """Rows from `untested`, for training and for development. Copies are neighbours, and so stay together."""
    rows = list(rows)
    count = ceil(_DEVELOPMENT_SHARE * len(rows))
    return rows[count:], rows[:count]


def share_of[Part](rows: list[Part], share: float, seed: int) -> list[Part]:
    """A smaller share is part of a larger one."""
    return Random(seed).sample(rows, len(rows))[: ceil(share * len(rows))]

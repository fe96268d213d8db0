"""Soft labels from two teachers, for training examples alone: development examples keep their own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from models.heads import AGGRESSIONS
from trainer.detoxify import detoxify
from trainer.example import Example

# Detoxify's part of a label, by set. Its view of hate is left out: it holds identity words against a post.
_DETOXIFY_PARTS = {"olid": 0.25, "ktc": 0.5}
_DETOXIFY_NAMES = {"offensive": "toxic", "profanity": "obscene", "insult": "insult"}
_LONGEST = 400  # Characters. A longer post is learned from one window, which the teacher's score may not fit.
_ARGUMENTS = ("olid", "cad", "tweeteval_irony")
# How much likelier than in TRAC-1 each kind of aggression is, in an attack and in a post that is none.
_IN_ATTACKS, _ELSEWHERE = np.array([0.3, 1.0, 2.0]), np.array([1.5, 1.0, 0.4])
_SHARPNESS = 1.5


def distil_detoxify(train: dict[str, list[Example]], model: str) -> None:
    for name, part in _DETOXIFY_PARTS.items():
        texts = [example.text for example in train[name] if len(example.text) <= _LONGEST]
        scores = dict(zip(texts, detoxify(texts, model), strict=True))
        for index, example in enumerate(train[name]):
            if chances := scores.get(example.text):
                blended = {
                    ours: part * chances[theirs]
                    + (1 - part) * float(example.labels.get(ours, chances[theirs]))
                    for ours, theirs in _DETOXIFY_NAMES.items()
                }
                train[name][index] = replace(example, labels={**example.labels, **blended})


def spread_aggression(train: dict[str, list[Example]]) -> None:
    """Only TRAC-1's Facebook comments are labelled for aggression, and a network that sees no other argument
    learns that covert aggression exists there alone. A linear model of its words carries the labels over.
    """
    known = train["trac1"]
    teacher = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LogisticRegression(alpha=0.25, max_iter=500)
    )
    teacher.fit(
        [example.text for example in known],
        [AGGRESSIONS.index(str(example.labels["aggression"])) for example in known],
    )

    def taught(examples: list[Example]) -> Iterator[Example]:
        rows = np.zeros((len(examples), len(AGGRESSIONS)))
        rows[:, teacher.classes_] = teacher.predict_proba([example.text for example in examples])
        for example, row in zip(examples, rows, strict=True):
            odds = (row * (_IN_ATTACKS if float(example.labels["risk"]) > 0.5 else _ELSEWHERE)) ** _SHARPNESS
            chances = dict(zip(AGGRESSIONS, (odds / odds.sum()).tolist(), strict=True))
            yield replace(example, labels={**example.labels, **chances})

    for name in _ARGUMENTS:
        train[name] = list(taught(train[name])) if train[name] else []

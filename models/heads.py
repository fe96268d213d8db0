"""The columns that the early and the late heads both put out, and what they mean."""

import numpy as np

from models.packing import Floats
from models.verdict import Choice, Scores

AGGRESSIONS = ("none", "covert", "overt")
TARGETS = ("individual", "group", "other")
CATEGORIES = ("insult", "profanity", "threat", "hate")
BINARY = ("risk", "offensive", *CATEGORIES, "targeted")
COLUMNS = (*BINARY, *AGGRESSIONS, *TARGETS)

RISK, OFFENSIVE, TARGETED = (COLUMNS.index(name) for name in ("risk", "offensive", "targeted"))
HARMS = slice(0, TARGETED)  # The columns in which more is worse.
AGGRESSION = slice(len(BINARY), len(BINARY) + len(AGGRESSIONS))
TARGET = slice(AGGRESSION.stop, len(COLUMNS))

_LENGTH_POWER, _MOST_DISCOUNT = 0.7, 7.3


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def probabilities(logits: Floats) -> Floats:
    chances = sigmoid(logits)
    for group in (AGGRESSION, TARGET):
        powers = np.exp(logits[:, group] - logits[:, group].max(axis=1, keepdims=True))
        chances[:, group] = powers / powers.sum(axis=1, keepdims=True)
    return chances


def alarms(chances: Floats) -> Floats:
    """For each window, the chance of each harm and then that of any aggression."""
    return np.column_stack([chances[:, HARMS], 1 - chances[:, AGGRESSION.start]])


def worst(chances: Floats, windows: int) -> Floats:
    """One row for a post from those of its parts. The most offensive part names the target.

    The worst of many harmless windows looks bad by chance, so the odds of each harm are divided by a power of
    their number. That has a limit, so that no amount of padding hides a part at 0.88 or more.
    """
    row: Floats = chances[chances[:, OFFENSIVE].argmax()].copy()
    harms = chances[:, HARMS].max(axis=0)
    row[HARMS] = harms / (harms + (1 - harms) * min(windows**_LENGTH_POWER, _MOST_DISCOUNT))
    row[AGGRESSION] = chances[chances[:, AGGRESSION.start].argmin(), AGGRESSION]
    return row


def to_scores(row: list[float]) -> Scores:
    return {
        "risk": row[RISK],
        "aggression": _choice(AGGRESSIONS, row[AGGRESSION]),
        "offensive": row[OFFENSIVE],
        "targeted": row[TARGETED],
        "target": _choice(TARGETS, row[TARGET]),
        "categories": dict(zip(CATEGORIES, row[OFFENSIVE + 1 : TARGETED], strict=True)),
    }


def _choice(labels: tuple[str, ...], chances: list[float]) -> Choice:
    return {"label": labels[chances.index(max(chances))], "scores": dict(zip(labels, chances, strict=True))}

"""What a model, as it is served, makes of some texts."""

from collections.abc import Callable, Iterable
from itertools import batched
from typing import NamedTuple

import numpy as np

from models.heads import COLUMNS
from models.moderator import Moderator
from models.packing import Floats
from models.verdict import Verdict, apply_edits

_AT_ONCE = 128


class Opinion(NamedTuple):
    chances: Floats  # For each of the heads' columns.
    normalized: str


class Scorer:
    """Scores each text once, and calls `on_step` as it goes."""

    def __init__(self, moderator: Moderator, on_step: Callable[[], None] = lambda: None) -> None:
        self._on_step = on_step
        self.moderator = moderator
        self._known: dict[str, Opinion] = {}

    def opinions(self, texts: Iterable[str]) -> list[Opinion]:
        texts = list(texts)
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        for some in batched(new, _AT_ONCE, strict=False):
            for text, verdict in zip(some, self.moderator.moderate(some), strict=True):
                self._known[text] = Opinion(_chances(verdict), apply_edits(text, verdict["edits"]))
            self._on_step()
        return [self._known[text] for text in texts]

    def chances(self, texts: Iterable[str]) -> Floats:
        return np.array([opinion.chances for opinion in self.opinions(texts)]).reshape(-1, len(COLUMNS))


def _chances(verdict: Verdict) -> Floats:
    if "scores" not in verdict:
        return np.zeros(len(COLUMNS))
    scores = verdict["scores"]
    by_name = {
        "risk": scores["risk"],
        "offensive": scores["offensive"],
        "targeted": scores["targeted"],
        **scores["categories"],
        **scores["aggression"]["scores"],
        **scores["target"]["scores"],
    }
    return np.array([by_name[column] for column in COLUMNS])

"""The gate's hard posts, and how much worse one model does on them than another."""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from models.heads import COLUMNS
from trainer import madeup
from trainer.example import Example, Labels
from trainer.feedback.report import Slip
from trainer.feedback.scoring import Scorer

_HARMLESS = {"risk": 0, "offensive": 0, "insult": 0, "threat": 0, "hate": 0}
# Any retraining moves scores a little. A kind may move this far on average, and by one post besides.
_DRIFT, _SLACK = 0.03, 1.0


@cache
def _suite() -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "hard_posts.toml").read_text("utf-8"))


def identity_words() -> list[str]:
    return sorted({word.lower() for word in (*madeup.slots()["identity"], *_suite()["identity_words"])})


def slips(candidate: Scorer, base: Scorer) -> list[Slip]:
    """For each kind, and for the identity word that fared worst."""

    def slip(kind: str, texts: Sequence[str], labels: Labels) -> Slip:
        right = Example("", labels).targets()
        grown = (abs(candidate.chances(texts) - right) - abs(base.chances(texts) - right)).mean(axis=0)
        worst = int(np.nanargmax(grown))
        limit = _DRIFT + _SLACK / len(texts)
        return Slip(kind=kind, posts=len(texts), score=COLUMNS[worst], worse_by=grown[worst], limit=limit)

    suite = _suite()
    by_word = {word: [frame.format(word) for frame in suite["identity_frames"]] for word in identity_words()}
    together = slip(
        "harmless posts with identity words", [t for own in by_word.values() for t in own], _HARMLESS
    )
    each = [slip(f"harmless posts with the word {word}", texts, _HARMLESS) for word, texts in by_word.items()]
    return [
        *(slip(kind["name"], kind["posts"], kind["labels"]) for kind in suite["kind"]),
        together,
        max(each, key=lambda one: one.worse_by),
    ]

"""Whether `risk` means what it says: of the posts at 0.7, are 70% abusive?"""

from typing import NamedTuple

import numpy as np

from trainer.labelled.curve import MIN_POSTS, Bools, Floats

_BANDS = 10
NEEDED_POSTS = _BANDS * MIN_POSTS


class Reliability(NamedTuple):
    # For each tenth of the scale that has enough posts: their mean risk, and the share that is abusive.
    risk: Floats
    abusive: Floats
    # The mean gap between the two over all posts, and what chance alone would make it for a perfect model.
    error: float
    error_by_chance: float


def reliability(abusive: Bools, risk: Floats) -> Reliability | None:
    """None for too few posts, or posts of only one kind."""
    if len(risk) < NEEDED_POSTS or abusive.all() or not abusive.any():
        return None
    band = np.minimum(risk * _BANDS, _BANDS - 1).astype(int)
    posts = np.bincount(band)
    expected, found, variance = (np.bincount(band, each) for each in (risk, abusive, risk * (1 - risk)))
    shown = posts >= MIN_POSTS
    return Reliability(
        expected[shown] / posts[shown],
        found[shown] / posts[shown],
        np.abs(found - expected).sum() / len(risk),
        np.sqrt(2 / np.pi * variance).sum() / len(risk),
    )

"""What each threshold flags, and how far a file of this size can be trusted about it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

# A figure is withheld if it rests on fewer posts than this, or if its interval is wider than that.
MIN_POSTS = 20
MAX_WIDTH = 0.4
# To place a threshold at a share of the harmless posts, that share must come to so many of them.
MIN_FALSE_FLAGS = 5
_DRAWS = 1000


class Estimate(NamedTuple):
    """A share with its 95% interval, for each threshold. NaN where there are too few posts."""

    value: Floats
    low: Floats
    high: Floats


class _Rates(NamedTuple):
    recall: Floats
    false_rate: Floats
    abusive_share: Floats | float


class Curve:
    """A post is flagged when its risk is at or above the threshold, as in a policy.

    Intervals come from a Bayesian bootstrap with half a post more at each end, which for a plain share gives
    Jeffreys' interval. Unlike a plain bootstrap it does not take "no false flag seen" for certainty.
    """

    def __init__(self, abusive: Bools, risk: Floats) -> None:
        self.thresholds = np.union1d(risk, np.arange(101) / 100)
        self.abusive, self.harmless = int(abusive.sum()), int((~abusive).sum())
        self.caught = self._flagged(risk[abusive])
        self.false_flags = self._flagged(risk[~abusive])
        self._seen = _Rates(
            self.caught / max(self.abusive, 1), self.false_flags / max(self.harmless, 1), abusive.mean()
        )
        random = np.random.default_rng(0)
        self._drawn = _Rates(
            _draw(random, self.caught, self.abusive),
            _draw(random, self.false_flags, self.harmless),
            random.beta(self.abusive + 0.5, self.harmless + 0.5, (_DRAWS, 1)),
        )
        self.recall = self._estimate(lambda rates: rates.recall, self.abusive)
        self.false_rate = self._estimate(lambda rates: rates.false_rate, self.harmless)

    def place(self, threshold: float) -> int:
        return int(np.searchsorted(self.thresholds, threshold))

    def precision(self, share: float | None = None) -> Estimate:
        """In traffic of which `share` is abusive; by default, in the file as it is."""
        posts = np.minimum(self.caught + self.false_flags, self._support(share))
        # A file of one kind of post would give 0 or 100% for any model.
        posts *= bool(self.abusive and self.harmless)
        return self._estimate(lambda rates: _traffic(rates, share)[0] / sum(_traffic(rates, share)), posts)

    def queue(self, share: float | None = None) -> Estimate:
        """The share of all posts that is flagged."""
        return self._estimate(lambda rates: np.add(*_traffic(rates, share)), self._support(share))

    def for_precision(self, wanted: float, share: float | None = None) -> int | None:
        """The place of the threshold that catches most at that precision, if the file shows one."""
        return self._best(self.precision(share).value >= wanted)

    def for_budget(self, budget: float, share: float | None = None) -> int | None:
        """Likewise, flagging no more than `budget` of all posts."""
        return self._best(self.queue(share).value <= budget)

    def recall_at(self, false_rate: float) -> tuple[float, Estimate] | None:
        """A threshold that flags at most `false_rate` of the harmless posts, and the recall there.

        The interval allows for another sample putting the threshold elsewhere.
        """
        place = self._best(self._seen.false_rate <= false_rate)
        if place is None:
            return None
        recall = self._estimate(
            lambda rates: (rates.recall * (rates.false_rate <= false_rate)).max(axis=-1), self.abusive
        )
        return self.thresholds[place], recall

    def _best(self, allowed: Bools) -> int | None:
        """Of thresholds that catch as many, the highest has the fewest false flags."""
        most = (self.caught * allowed).max()
        return int(np.flatnonzero(allowed & (self.caught == most))[-1]) if most else None

    def _flagged(self, risk: Floats) -> NDArray[np.intp]:
        return len(risk) - np.searchsorted(np.sort(risk), self.thresholds)

    def _support(self, share: float | None) -> int:
        return self.abusive + self.harmless if share is None else min(self.abusive, self.harmless)

    def _estimate(self, figure: Callable[[_Rates], Floats], posts: NDArray[np.intp] | int) -> Estimate:
        with np.errstate(invalid="ignore"):
            value = figure(self._seen)
        low, high = np.quantile(figure(self._drawn), [0.025, 0.975], axis=0)
        ends = value, np.minimum(low, value), np.maximum(high, value)
        is_sound = (posts >= MIN_POSTS) & (high - low <= MAX_WIDTH)
        return Estimate(*(np.where(is_sound, end, np.nan) for end in ends))


def _traffic(rates: _Rates, share: float | None) -> tuple[Floats, Floats]:
    """The shares of all posts that are rightly and wrongly flagged."""
    abusive = rates.abusive_share if share is None else share
    return abusive * rates.recall, (1 - abusive) * rates.false_rate


def _draw(random: np.random.Generator, flagged: NDArray[np.intp], posts: int) -> Floats:
    between = -np.diff([posts + 1, *(flagged + 0.5), 0])
    weights = random.dirichlet(between[::-1], _DRAWS)
    return weights.cumsum(axis=1)[:, -2::-1]

"""Figures over rows, each with a bootstrap interval. All are in percent."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

_RESAMPLES = 300


class Figure(NamedTuple):
    value: float
    low: float  # The ends of a 95% interval.
    high: float


def _bootstrap(statistic: Callable[..., Any], *columns: Sequence[Any]) -> Figure:
    arrays = [np.asarray(column) for column in columns]
    if not len(arrays[0]):
        return Figure(np.nan, np.nan, np.nan)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(arrays[0]), size=len(arrays[0])) for _ in range(_RESAMPLES))
    low, high = np.nanpercentile(
        [statistic(*(array[draw] for array in arrays)) for draw in draws], [2.5, 97.5]
    )
    return Figure(100 * float(statistic(*arrays)), 100 * float(low), 100 * float(high))


def average(values: Sequence[float]) -> Figure:
    return _bootstrap(np.mean, values)


def f1(
    truth: Sequence[Any], found: Sequence[Any], averaging: str, weights: Sequence[float] | None = None
) -> Figure:
    """`averaging` is macro or weighted. A row counts for its weight, or for 1."""
    classes, codes = np.unique([*truth, *found], return_inverse=True)

    # scikit-learn's own checks its input at every draw, which takes far longer than the sums.
    def statistic(theirs: Any, ours: Any, counts: Any) -> Any:
        wanted, made = (np.bincount(side, counts, len(classes)) for side in (theirs, ours))
        right = np.bincount(theirs, counts * (theirs == ours), len(classes))
        seen = wanted + made > 0
        by_class = 2 * right[seen] / (wanted + made)[seen]
        return np.average(by_class, weights={"macro": None, "weighted": wanted[seen]}[averaging])

    sides = codes[: len(truth)].tolist(), codes[len(truth) :].tolist()
    return _bootstrap(statistic, *sides, weights or [1] * len(truth))


def auc(truth: Sequence[int], scores: Sequence[float]) -> Figure:
    return _bootstrap(roc_auc_score, truth, scores)


def pooled_f1(right: Sequence[int], made: Sequence[int], wanted: Sequence[int]) -> Figure:
    """F1 over all rows' items, from each row's counts."""
    return _bootstrap(lambda r, m, w: 2 * r.sum() / max(m.sum() + w.sum(), 1), right, made, wanted)


def normalization_f1(posts: Iterable[Iterable[tuple[str, str, str]]]) -> Figure:
    """Lexnorm15's F1, from each token as it was written, as it was meant and as it was normalized.

    As in the shared task's scorer, case is ignored, and emptying a token is not an edit.
    """
    right, made, wanted = [], [], []
    for post in posts:
        tokens = [[form.lower().strip() for form in token] for token in post]
        right.append(sum(ours == meant not in (written, "") for written, meant, ours in tokens))
        made.append(sum(ours not in (written, "") for written, _, ours in tokens))
        wanted.append(sum(meant not in (written, "") for written, meant, _ in tokens))
    return pooled_f1(right, made, wanted)

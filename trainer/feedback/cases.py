"""From many moderators' verdicts to one weighted label for each post."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from random import Random

import numpy as np

from models.packing import Floats
from stream.feedback import Labels
from trainer.example import Example
from trainer.feedback.store import Entry
from trainer.feedback.twins import copies

# How many posts a text's twins count for, all together, and how many its near copies do.
_MOST_TWINS, _MOST_COPIES = 3, 10
_USUAL_LENGTH = 500  # Characters. In a sample, a longer post takes the room of several.


@dataclass(frozen=True, eq=False)
class Case:
    text: str
    targets: Floats  # A chance for each of the heads' columns, NaN where nobody said.
    normalized: str | None
    weight: float  # At most 1.
    stored_at: float
    flagged_by: dict[str, bool]  # Whether each moderator who said either way flagged it.
    subjects: set[str]


def to_cases(entries: Iterable[Entry], moderator_limit: float) -> list[Case]:
    """In an order that depends only on the verdicts, so that a round can be repeated."""
    by_post = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (entry.order, entry.key)):
        if not entry.feedback.withdrawn:
            by_post[entry.feedback.post_id, entry.feedback.text].append(entry)
    posts = [_that_count(verdicts) for verdicts in by_post.values()]
    counts = copies([text for _, text in by_post])
    shares = [min(1, _MOST_TWINS / twins, _MOST_COPIES / near) for twins, near in counts]

    volumes: dict[str, float] = defaultdict(float)
    for verdicts, share in zip(posts, shares, strict=True):
        for entry in verdicts:
            volumes[entry.feedback.moderator] += share
    voices = _voices(volumes, moderator_limit)
    return [_case(verdicts, share, voices) for verdicts, share in zip(posts, shares, strict=True)]


def sample(
    cases: Sequence[Case], count: int, rng: Random, worth: Callable[[Case], float] = lambda case: case.weight
) -> list[Case]:
    """At most `count` posts of the usual length: the newest half of that, and the rest drawn by `worth`."""
    by_age = sorted(cases, key=lambda case: case.stored_at, reverse=True)
    newest = _fitting(by_age, count // 2)
    older = sorted(by_age[len(newest) :], key=lambda case: rng.expovariate(worth(case)))
    chosen = set(_fitting(newest + older, count))
    return [case for case in cases if case in chosen]


def _fitting(cases: list[Case], room: int) -> list[Case]:
    taken = accumulate(1 + len(case.text) // _USUAL_LENGTH for case in cases)
    return [case for case, total in zip(cases, taken, strict=True) if total <= room]


def _that_count(verdicts: list[Entry]) -> list[Entry]:
    """The last appeal overrides all the others."""
    return [entry for entry in verdicts if entry.feedback.appeal][-1:] or verdicts


def _voices(volumes: dict[str, float], limit: float) -> dict[str, float]:
    """What each moderator's verdict weighs. Past `limit` posts, nobody has over a third of the say."""
    total = sum(volumes.values())
    if len(volumes) == 1:
        return dict.fromkeys(volumes, 1.0)
    return {name: min(1, max(limit, (total - own) / 2) / own) for name, own in volumes.items()}


def _case(verdicts: list[Entry], share: float, voices: dict[str, float]) -> Case:
    said = np.stack([_targets(entry.feedback.labels) for entry in verdicts])
    weights = np.array([[voices[entry.feedback.moderator]] for entry in verdicts], np.float32)
    with np.errstate(invalid="ignore"):
        targets = np.nansum(said * weights, axis=0) / (~np.isnan(said) * weights).sum(axis=0)
    corrections = [entry.feedback.normalized for entry in verdicts if entry.feedback.normalized]
    return Case(
        text=verdicts[0].feedback.text,
        targets=targets,
        normalized=corrections[-1] if corrections else None,
        weight=share * min(1.0, float(weights.sum())),
        stored_at=max(entry.stored_at for entry in verdicts),
        flagged_by={
            each.moderator: each.labels.flagged
            for each in (entry.feedback for entry in verdicts)
            if each.labels.flagged is not None
        },
        subjects={subject for entry in verdicts for subject in entry.subjects},
    )


def _targets(labels: Labels) -> Floats:
    given = {"risk" if name == "flagged" else name: value for name, value in labels.given().items()}
    return Example("", given).targets()

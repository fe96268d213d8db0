"""What the model says about one text, before any policy.

These are plain dictionaries, so that a verdict goes into an event or the cache without being converted.
Offsets count code points of the original text.
"""

from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict

MAX_CHARACTERS = 100_000

Status = Literal["scored", "empty", "unsupported_language", "unscored"]


class Span(TypedDict):
    start: int
    end: int


class Edit(Span):
    to: str


class Choice(TypedDict):
    label: str
    scores: dict[str, float]


class Scores(TypedDict):
    risk: float
    aggression: Choice
    offensive: float
    targeted: float
    target: Choice
    categories: dict[str, float]


class Verdict(TypedDict):
    status: Status
    content_hash: str
    edits: list[Edit]
    spans: list[Span]
    early_exit: bool
    # Absent when the status is `empty` or `unscored`.
    scores: NotRequired[Scores]


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """The normalized text. `edits` must be sorted and disjoint."""
    parts = []
    done = 0
    for edit in edits:
        parts += [text[done : edit["start"]], edit["to"]]
        done = edit["end"]
    return "".join(parts) + text[done:]

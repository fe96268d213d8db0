"""The labelled posts of a file, and what a model makes of them."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from models.errors import ModstreamError
from stream.events import FLAGGED, Post
from stream.files import BATCH_POSTS
from stream.labeller import Labeller
from trainer.labelled.labels import Labels


class Row(NamedTuple):
    line: int
    post: Post
    abusive: bool


@dataclass(frozen=True)
class Sample:
    name: str
    rows: list[Row]
    # Rows that were left out: for having no label, for a later row about the same post, and as unreadable.
    unlabelled: int = 0
    superseded: int = 0
    unreadable: int = 0

    @property
    def abusive(self) -> NDArray[np.bool_]:
        return np.array([row.abusive for row in self.rows])


@dataclass(frozen=True)
class Scored:
    """Each array has an item for each of the sample's rows."""

    model: str
    risk: NDArray[np.float64]
    # False where `risk` only stands in for what the pipeline does with an empty or unscored post.
    has_risk: NDArray[np.bool_]
    # By the whole policy, with its terms and other scores.
    flagged: NDArray[np.bool_]


def read_sample(name: str, rows: Iterable[tuple[int, Post, dict[str, Any]]], labels: Labels) -> Sample:
    """A post that was judged again, as on appeal, keeps its last label. Raises ModstreamError."""
    latest: dict[tuple[str, str], Row] = {}
    unlabelled = labelled = 0
    for line, post, record in rows:
        try:
            abusive = labels.read(record)
        except ModstreamError as error:
            raise ModstreamError(f"{name}: line {line}: {error}") from None
        if abusive is None:
            unlabelled += 1
        else:
            labelled += 1
            latest[str(record.get("post_id") or post["id"]), post["text"]] = Row(line, post, abusive)
    if not latest:
        raise ModstreamError(f"{name}: no post has a label: see --label-field")
    return Sample(name, list(latest.values()), unlabelled, labelled - len(latest))


def score(sample: Sample, labeller: Labeller) -> Scored:
    """An unscored post goes to review at any threshold, so it counts as a risk of 1; an empty one as 0."""
    posts = [row.post for row in sample.rows]
    console = Console(stderr=True)
    starts = range(0, len(posts), BATCH_POSTS)
    results = [
        (
            event.get("risk", float(event["status"] == "unscored")),
            "risk" in event,
            event["decision"] in FLAGGED,
        )
        for start in track(
            starts, "Scoring", console=console, transient=True, disable=not sys.stderr.isatty()
        )
        for event in labeller.label(posts[start : start + BATCH_POSTS]).events
    ]
    return Scored(labeller.moderator.version, *map(np.array, zip(*results, strict=True)))

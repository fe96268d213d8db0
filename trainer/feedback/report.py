"""What a round decided, and why. Reports are kept for ever, so they hold no post, word of one or name."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from models.errors import ModstreamError
from stream.shelf import Shelf

# `passed` stands only from the gate until the announcement, or for good if the trainer died between them.
Decision = Literal["released", "held", "refused", "superseded", "failed", "passed"]


class Used(BaseModel):
    """What the store held, and what became of it."""

    verdicts: int = 0
    erasures: int = 0
    stored_until: float = 0  # When the newest verdict was stored.
    set_aside: int = 0  # Verdicts that a rolled-back model was the first to learn from.
    moderators: int = 0
    trained_posts: int = 0
    held_out_posts: int = 0
    new_insults: int = 0
    replayed_traffic: int = 0
    resembling_traffic: int = 0


class HeldOut(BaseModel):
    """Errors are squared, and the mean over posts. `gain` and `agreement` are in standard errors."""

    weight: float
    current_error: float
    candidate_error: float
    gain: float
    agreement: float | None  # Of the candidate's scores with the labels. None if the labels hardly vary.


class Slip(BaseModel):
    """The score on which a kind of hard post fared worst, and how far it moved the wrong way, on average."""

    kind: str
    posts: int
    score: str
    worse_by: float
    limit: float


class Flags(BaseModel):
    posts: int
    made_up: int  # Of `posts`, where traffic is scarce.
    base_flags: int
    candidate_flags: int


class Findings(BaseModel):
    held_out: HeldOut
    hard_posts: list[Slip]
    traffic: Flags
    # The share of all traffic that is newly flagged and holds an ordinary word that is in dispute.
    redefined: float


class Report(BaseModel):
    schema_version: Literal[1] = 1
    decision: Decision = "refused"
    reasons: list[str] = []
    model: str | None = None  # The candidate, if it passed.
    base: str | None = None
    serving: str | None = None  # The release that was current.
    compared_with: str | None = None
    started_at: datetime
    seconds: float = 0
    device: str | None = None
    feedback: Used = Used()
    findings: Findings | None = None


def last_report(shelf: Shelf) -> Report | None:
    """Of the last round that came to an end."""
    for name in reversed(shelf.report_names()):
        try:
            report = Report.model_validate(shelf.report(name))
        except ValidationError, ModstreamError:
            continue
        if report.decision not in ("failed", "passed"):
            return report
    return None

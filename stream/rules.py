"""What a policy file may say."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from models.errors import ModstreamError
from models.heads import AGGRESSIONS, CATEGORIES, TARGETS
from models.verdict import Scores
from stream.settings import first_fault, read_toml
from stream.terms import words_of


def _aggression(label: str, scores: Scores) -> float:
    return scores["aggression"]["scores"][label]


def _category(name: str, scores: Scores) -> float:
    return scores["categories"][name]


def _targeted(scores: Scores) -> float:
    """`targeted` and `target` are conditional on the level above, so they are high for many a harmless post.

    A threshold applies to the chance that the whole chain holds.
    """
    return round(scores["offensive"] * scores["targeted"], 4)


def _target(label: str, scores: Scores) -> float:
    return round(_targeted(scores) * scores["target"]["scores"][label], 4)


SCORES: dict[str, Callable[[Scores], float]] = {
    "risk": itemgetter("risk"),
    "offensive": itemgetter("offensive"),
    "targeted": _targeted,
    **{f"target.{label}": partial(_target, label) for label in TARGETS},
    **{f"aggression.{label}": partial(_aggression, label) for label in AGGRESSIONS if label != "none"},
    **{f"categories.{name}": partial(_category, name) for name in CATEGORIES},
}


def _check_score(name: str) -> str:
    if name not in SCORES:
        raise ValueError(f"not a score; the scores are {', '.join(SCORES)}")
    return name


def _check_term(term: str) -> str:
    if not words_of(term):
        raise ValueError("a term cannot be blank")
    return term.strip()


Term = Annotated[str, Field(max_length=200), AfterValidator(_check_term)]
Thresholds = dict[Annotated[str, AfterValidator(_check_score)], Annotated[float, Field(ge=0, le=1)]]


class TermRules(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    review: list[Term] = []
    block: list[Term] = []
    allow: list[Term] = []

    @field_validator("allow")
    @classmethod
    def _check_no_overlap(cls, allow: list[str], info: ValidationInfo) -> list[str]:
        flagged = {tuple(words_of(term)) for terms in info.data.values() for term in terms}
        for index, term in enumerate(allow):
            if tuple(words_of(term)) in flagged:
                raise ValueError(f"term {index + 1} is also in terms.review or terms.block")
        return allow


class Rules(BaseModel):
    """A policy file's content."""

    model_config = ConfigDict(extra="forbid", strict=True)

    review: Thresholds = {}
    block: Thresholds = {}
    terms: TermRules = Field(default_factory=TermRules)

    @field_validator("review", "block", mode="before")
    @classmethod
    def _flatten(cls, thresholds: object) -> object:
        """TOML reads `categories.hate = 0.5` as a table within a table."""
        if not isinstance(thresholds, dict):
            return thresholds
        flat: dict[str, object] = {}
        for name, value in thresholds.items():
            flat |= {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
        return flat


def read_rules(path: Path) -> Rules:
    """Raises ModstreamError, which names the key at fault."""
    content = read_toml(path)
    # An editor empties a file before it writes it, and that must not pass for the default policy.
    if not content:
        raise ModstreamError(f"{path}: the policy is empty")
    try:
        return Rules.model_validate(content)
    except ValidationError as error:
        raise ModstreamError(f"{path}: {first_fault(error)}") from None

"""The labelled event.

Pydantic defines it (see `event_adapter`), but events are built as plain dictionaries and written by orjson:
a model object for each post would cost more than the rest of the pipeline.
"""

import functools
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import orjson
from pydantic import Field, TypeAdapter

from models.verdict import Choice, Edit, Span, Status, apply_edits

Decision = Literal["allow", "review", "block", "abstain"]
OutputFormat = Literal["jsonl", "csv", "table"]
FLAGGED = frozenset({"review", "block"})


class IncomingPost(TypedDict):
    """A post as a platform sends it, with the field settings at their defaults. Other fields are allowed."""

    id: Annotated[str, Field(min_length=1)] | int
    text: str
    author: NotRequired[str | int | None]


class Post(TypedDict):
    id: str
    text: str
    author: NotRequired[str]
    extra: NotRequired[dict[str, Any]]


class Source(TypedDict):
    topic: str
    partition: int
    offset: int


class Reason(TypedDict):
    rule: str
    value: NotRequired[float | str]
    threshold: NotRequired[float]


class Event(TypedDict):
    """A post and its verdict. Fields may be added within a version. Offsets count code points."""

    schema_version: Literal[1]
    event_id: str
    content_hash: str
    post: Post
    # Absent when the post did not come from Kafka.
    source: NotRequired[Source]
    status: Status
    normalized: str
    edits: list[Edit]
    # The scores are absent when the status is `empty` or `unscored`.
    risk: NotRequired[float]
    aggression: NotRequired[Choice]
    offensive: NotRequired[float]
    targeted: NotRequired[float]
    target: NotRequired[Choice]
    categories: NotRequired[dict[str, float]]
    spans: list[Span]
    decision: Decision
    reasons: list[Reason]
    model: str
    policy: str
    scored_at: Annotated[str, Field(json_schema_extra={"format": "date-time"})]
    truncated: NotRequired[bool]


@functools.cache
def event_adapter() -> TypeAdapter[Event]:
    """Validates an event, and gives the JSON Schema."""
    return TypeAdapter(Event)


def describe(reason: Reason) -> str:
    """A reason as people read it."""
    value = reason.get("value")
    if value is None:
        return reason["rule"]
    return f"{reason['rule']} {value}" if isinstance(value, str) else f"{reason['rule']} {value:.2f}"


def encode(event: Event, max_bytes: int | None = None) -> bytes:
    """The event as JSON. One over `max_bytes` is shortened and marked `truncated`, and keeps its verdict.

    `event` is not changed. An event with no text left still takes about 1,000 bytes, whatever the limit.
    """
    encoded = orjson.dumps(event)
    if max_bytes is None:
        return encoded
    keep = min(len(event["post"]["text"]), max_bytes)
    while len(encoded) > max_bytes:
        encoded = orjson.dumps(_shortened(event, keep, max_bytes // 32))
        if keep == 0:
            break
        keep = keep * 2 // 3
    return encoded


def _shortened(event: Event, keep: int, keep_of_names: int) -> Event:
    """Without `post.extra`, and with the first `keep` characters and the edits and spans within them."""
    whole = event["post"]
    post: Post = {"id": whole["id"][:keep_of_names], "text": whole["text"][:keep]}
    if "author" in whole:
        post["author"] = whole["author"][:keep_of_names]
    edits = [edit for edit in event["edits"] if edit["end"] <= keep]
    return {
        **event,
        "post": post,
        "normalized": apply_edits(post["text"], edits),
        "edits": edits,
        "spans": [span for span in event["spans"] if span["end"] <= keep],
        "truncated": True,
    }

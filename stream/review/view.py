"""A case as the page shows it. Offsets are used up here, where strings count code points as events do."""

from collections.abc import Iterable
from typing import Any

from models.verdict import Span
from stream.events import Reason, describe
from stream.printable import printable
from stream.review.store import Case

NAME_CHARACTERS = 80
CATEGORY_FROM = 0.5


def view(case: Case) -> dict[str, Any]:
    event, post = case.event, case.event["post"]
    # The post is shown as its readers see it, which an override may reverse. This is in the order typed.
    plain = "\n".join(map(printable, event["normalized"].splitlines()))
    return {
        "post": case.post,
        "decision": event["decision"],
        "pieces": pieces(post["text"], event["spans"]),
        "normalized": None if plain.split() == post["text"].split() else plain,
        "risk": event.get("risk"),
        "reasons": [_reason(reason) for reason in event["reasons"]],
        "categories": [name for name, value in event.get("categories", {}).items() if value >= CATEGORY_FROM],
        "id": _short(post["id"]),
        "author": _short(post.get("author", "")),
        "labelled_at": event["scored_at"],
        "copies": case.copies,
        "more_copies": case.is_full,
        "truncated": event.get("truncated", False),
    }


def pieces(text: str, spans: Iterable[Span]) -> list[str]:
    """The whole text, cut so that every second piece is abusive."""
    cut, done = [], 0
    for span in sorted(spans, key=lambda span: span["start"]):
        start = max(done, span["start"])
        if span["end"] > start:
            cut += [text[done:start], text[start : span["end"]]]
            done = span["end"]
    return [*cut, text[done:]]


def _reason(reason: Reason) -> str:
    threshold = f" (threshold {reason['threshold']:g})" if "threshold" in reason else ""
    return _short(describe(reason)) + threshold


def _short(name: str) -> str:
    return printable(name[:NAME_CHARACTERS]) + ("…" if len(name) > NAME_CHARACTERS else "")

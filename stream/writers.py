"""Writes events as JSON Lines, CSV or a table."""

import codecs
import csv
import io
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import BinaryIO

from models.heads import CATEGORIES
from stream.events import Event, OutputFormat, describe, encode
from stream.printable import not_a_formula, printable, printable_json

_COLUMNS = (
    *("id", "author", "text", "decision", "risk", "reasons", "status", "normalized", "marked"),
    *("aggression", "offensive", "targeted", "target", *CATEGORIES, "model", "policy"),
)


def writer(format: OutputFormat, out: BinaryIO) -> Callable[[Sequence[Event]], None]:
    """A function that writes a batch of events and flushes it."""
    if format == "table":
        from rich.console import Console

        from stream.table import EventTable

        return EventTable(Console(file=codecs.getwriter("utf-8")(out))).add  # type: ignore[arg-type]
    if format == "csv":
        _write_csv(out, [_COLUMNS])
        return lambda events: _write_csv(out, map(_cells, events))
    return partial(_write_json_lines, out)


def _write_json_lines(out: BinaryIO, events: Sequence[Event]) -> None:
    lines = map(encode, events)
    out.write(b"\n".join([*(map(printable_json, lines) if out.isatty() else lines), b""]))
    out.flush()


def _write_csv(out: BinaryIO, rows: Iterable[Sequence[object]]) -> None:
    shown = printable if out.isatty() else str
    text = io.StringIO()
    csv.writer(text).writerows(
        [not_a_formula(shown(cell)) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    out.write(text.getvalue().encode())
    out.flush()


def _cells(event: Event) -> list[object]:
    post = event["post"]
    return [
        post["id"],
        post.get("author"),
        post["text"],
        event["decision"],
        event.get("risk"),
        ", ".join(map(describe, event["reasons"])),
        event["status"],
        event["normalized"],
        ", ".join(post["text"][span["start"] : span["end"]] for span in event["spans"]),
        event["aggression"]["label"] if "aggression" in event else None,
        event.get("offensive"),
        event.get("targeted"),
        event["target"]["label"] if "target" in event else None,
        *(event.get("categories", {}).get(name) for name in CATEGORIES),
        event["model"],
        event["policy"],
    ]

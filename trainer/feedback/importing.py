"""Feedback from a file: JSON Lines as on the topic, or a table with a column for each label."""

import time
from collections.abc import Callable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any

from models.errors import ModstreamError
from stream.feedback import Feedback, Labels, read_feedback
from stream.files import BadRow, Layout, PostFile
from stream.parse import Unreadable
from stream.settings import FieldSettings
from trainer.feedback.store import Entry
from trainer.labelled.labels import USUAL_VALUES, spelling

_AS_WRITTEN = ("text", "normalized")
_SAYS_SOMETHING = {*Labels.model_fields, "normalized", "withdrawn"}
_COLUMNS = {*Labels.model_fields, *Feedback.model_fields, "id"} - {"labels", "schema_version"}


def read_entries(
    path: Path, layout: Layout, moderator: str | None, on_unused: Callable[[str], None] = lambda column: None
) -> Iterator[Entry | BadRow]:
    """`moderator` stands in where a row names none. `on_unused` is told, for each row, the columns left out.

    An undated verdict is older than any from the topic, so that importing a file again undoes no correction.
    """
    now = time.time_ns()
    with PostFile(path, FieldSettings(), layout) as file:
        if file.format == "text":
            raise ModstreamError(f"{file.name}: feedback needs labels, so give JSON Lines, CSV or TSV")
        for row in file.numbered():
            if isinstance(row, BadRow):
                yield BadRow(row.line, row.reason.removesuffix(" (see --text-field)"))
                continue
            line, post, record = row
            fields = record if file.format == "jsonl" else _from_cells(record, on_unused)
            usual = {"post_id": fields.get("id", _named(post["text"])), "moderator": moderator}
            try:
                feedback = read_feedback({name: v for name, v in usual.items() if v is not None} | fields)
            except Unreadable as error:
                hint = " (see --moderator)" if error.reason.startswith("moderator") else ""
                yield BadRow(line, error.reason + hint)
            else:
                yield Entry.of(feedback, 0, now + line)


def _from_cells(cells: dict[str, str], on_unused: Callable[[str], None]) -> dict[str, Any]:
    """An empty cell says nothing."""
    names = {
        heading: heading.casefold().replace(" ", "_").removeprefix("labels.").removeprefix("categories.")
        for heading in cells
    }
    if "flagged" not in names.values():
        names = {heading: "flagged" if name == "label" else name for heading, name in names.items()}
    if _SAYS_SOMETHING.isdisjoint(names.values()):
        raise ModstreamError(f"no column holds a label: name one {', '.join(Labels.model_fields)}")
    fields: dict[str, Any] = {"labels": {}}
    for heading, name in names.items():
        cell = cells[heading]
        value = cell.strip()
        if name not in _COLUMNS:
            on_unused(heading)
        elif value and name in Labels.model_fields:
            word = spelling(value)
            fields["labels"][name] = USUAL_VALUES.get(word, word)
        elif value:
            fields[name] = cell if name in _AS_WRITTEN else value
    return fields


def _named(text: str) -> str:
    """An id for a post that has none, the same in any file."""
    return blake2b(text.encode(), digest_size=12).hexdigest()

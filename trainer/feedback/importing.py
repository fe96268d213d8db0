"""Feedback from a file: JSON Lines as on the topic, or a table with a column for each label."""

import re
import time
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any

from models.errors import ModstreamError
from stream.feedback import Feedback, Labels, read_feedback
from stream.files import BadRow, Layout, PostFile
from stream.parse import Unreadable
from stream.settings import FieldSettings
from trainer.feedback.store import Entry

_ZERO_OR_ONE = re.compile(r"([01])[.,]0+")  # As spreadsheets and data frames write them.
_AS_WRITTEN = ("text", "normalized")


def read_entries(path: Path, layout: Layout, moderator: str | None) -> Iterator[Entry | BadRow]:
    """`moderator` stands in where a row names none.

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
            fields = record if file.format == "jsonl" else _from_cells(record)
            usual = {"post_id": fields.get("id", _named(post["text"])), "moderator": moderator}
            try:
                feedback = read_feedback({name: v for name, v in usual.items() if v is not None} | fields)
            except Unreadable as error:
                hint = " (see --moderator)" if error.reason.startswith("moderator") else ""
                yield BadRow(line, error.reason + hint)
            else:
                yield Entry.of(feedback, 0, now + line)


def _from_cells(cells: dict[str, str]) -> dict[str, Any]:
    """An empty cell says nothing. Columns that feedback does not have are left out."""
    fields: dict[str, Any] = {"labels": {}}
    for heading, cell in cells.items():
        name = heading.casefold().replace(" ", "_").removeprefix("labels.").removeprefix("categories.")
        if not (value := cell.strip()):
            continue
        if name in Labels.model_fields:
            fields["labels"][name] = number[1] if (number := _ZERO_OR_ONE.fullmatch(value)) else value.lower()
        elif name == "id" or name in Feedback.model_fields.keys() - {"labels", "schema_version"}:
            fields[name] = cell if name in _AS_WRITTEN else value
    return fields


def _named(text: str) -> str:
    """An id for a post that has none, the same in any file."""
    return blake2b(text.encode(), digest_size=12).hexdigest()

"""Prints the records of the output topics: as tables on a terminal, or as JSON Lines."""

import base64
import sys
from collections.abc import Sequence
from typing import Any

import orjson
from kafka.consumer.fetcher import ConsumerRecord
from pydantic import ValidationError
from rich.console import Console
from rich.text import Text

from stream.events import Event, event_adapter
from stream.outputs import read_dead_letter
from stream.printable import printable, printable_json

SHOWN_CHARACTERS = 200


def events_in(records: Sequence[ConsumerRecord]) -> list[Event]:
    """Says on standard error which records are not events, and leaves them out."""
    events = []
    for record in records:
        try:
            event_adapter().validate_json(record.value or b"")
        except ValidationError:
            print(f"{record.topic}[{record.partition}]@{record.offset}: not an event", file=sys.stderr)
        else:
            # Validation would drop the fields that a newer worker adds.
            events.append(orjson.loads(record.value))
    return events


def dead_letter(record: ConsumerRecord) -> dict[str, Any]:
    """The original bytes are under `value`, or under `value_base64` if they are not UTF-8."""
    reason, source = read_dead_letter(record.headers) or ("no reason given", None)
    letter = {"reason": reason, "source": source}
    try:
        return letter | {"value": (record.value or b"").decode()}
    except UnicodeDecodeError:
        return letter | {"value_base64": base64.b64encode(record.value).decode()}


def print_dead_letters(records: Sequence[ConsumerRecord], console: Console) -> None:
    for record in records:
        letter = dead_letter(record)
        source = "{topic}[{partition}]@{offset}".format_map(letter["source"]) if letter["source"] else "?"
        value = (record.value or b"").decode(errors="replace")
        shown = value[:SHOWN_CHARACTERS] + ("…" if len(value) > SHOWN_CHARACTERS else "")
        console.print(Text.assemble((printable(source), "dim"), "  ", (printable(letter["reason"]), "red")))
        console.print(Text("  " + printable(shown)))


def write_dead_letters(records: Sequence[ConsumerRecord]) -> None:
    for record in records:
        sys.stdout.buffer.write(printable_json(orjson.dumps(dead_letter(record))) + b"\n")
    sys.stdout.buffer.flush()

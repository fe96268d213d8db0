"""Events as a table on a terminal, with the abusive words marked."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from stream.events import FLAGGED, Event, describe
from stream.printable import printable

SHOWN_CHARACTERS = 400
_COLOURS = {"allow": "green", "review": "yellow", "block": "bold red", "abstain": "blue"}


class EventTable:
    """Prints rows as they come, under one header."""

    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console()
        self._started = False

    def add(self, events: Sequence[Event]) -> None:
        if not events:
            return
        # Fixed widths keep the rows of one call under those of the last.
        table = Table(box=None, expand=True, pad_edge=False, show_header=not self._started)
        table.add_column("id", width=10, no_wrap=True)
        table.add_column("decision", width=8)
        table.add_column("risk", width=4, justify="right")
        table.add_column("post", ratio=1, overflow="fold")
        for event in events:
            table.add_row(
                Text(printable(event["post"]["id"]), "dim"),
                Text(printable(event["decision"]), _COLOURS.get(event["decision"], "")),
                f"{event['risk']:.2f}" if "risk" in event else "",
                self._post(event),
            )
        self._console.print(table)
        self._started = True

    def _post(self, event: Event) -> Text:
        cell = self._marked(event)
        if event["edits"]:
            cell.append("\nreads as: " + printable(_clipped(event["normalized"])), "dim")
        if notes := _notes(event):
            cell.append("\n" + printable(", ".join(notes)), "dim italic")
        return cell

    def _marked(self, event: Event) -> Text:
        """Without colour, the words are marked with brackets."""
        whole = event["post"]["text"]
        spans = event["spans"] if event["decision"] in FLAGGED else []
        # In a long post, show the part that was found abusive.
        done = spans[0]["start"] - 40 if spans and spans[0]["end"] > SHOWN_CHARACTERS else 0
        done = max(done, 0)
        end = done + SHOWN_CHARACTERS
        cell = Text("…" if done else "")
        for span in spans:
            if span["start"] >= end:
                break
            words = printable(whole[span["start"] : min(span["end"], end)])
            cell.append(printable(whole[done : span["start"]]))
            cell.append(words if self._console.color_system else f"[{words}]", "bold red underline")
            done = span["end"]
        return cell.append(printable(whole[done:end]) + ("…" if len(whole) > end else ""))


def _notes(event: Event) -> list[str]:
    notes = [describe(reason) for reason in event["reasons"] if reason["rule"] != "risk"]
    if event["status"] == "empty":
        notes.append("empty")
    if event["decision"] in FLAGGED:
        notes += [name for name, score in event.get("categories", {}).items() if score >= 0.5]
    return notes


def _clipped(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "…"

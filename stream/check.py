"""The report of `modstream check`. Nothing is committed, and nothing written to Kafka or Redis."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from models.errors import ModstreamError
from stream import recent
from stream.events import FLAGGED, Event
from stream.following import released_labeller
from stream.labeller import Labeller
from stream.printable import printable
from stream.settings import Settings
from stream.survey import Survey, survey
from stream.table import EventTable

SHOWN_FIELDS = 30


def check(settings: Settings, count: int, shown: int, policy: Path | None, model: Path | None) -> None:
    """Compares with `policy` and `model` if either is given. Raises ModstreamError if it finds no post."""
    console = Console(highlight=False, markup=False, emoji=False)
    topics = ", ".join(settings.input_topics)
    records = recent.sample(settings, settings.input_topics, count)
    if not records:
        raise ModstreamError(f"there are no records on {topics} yet")
    settings = settings.model_copy(update={"redis_url": None})
    ours, note = _as_a_worker_would(settings)
    changed = settings.model_copy(update={"policy": policy or settings.policy, "model": model})
    theirs = Labeller.from_settings(changed, None if model else ours.moderator) if policy or model else None

    found = survey((record.value for record in records), settings)
    events = ours.label(found.posts).events
    console.print(f"Read {found.records:,} recent records of {topics}.")
    console.print(f"The model is {ours.moderator.version}{note}.\n", soft_wrap=True)
    if found.fields:
        console.print(_fields(found, settings), "")
    console.print(_outcomes(found, events))
    if not events:
        raise ModstreamError(f"none of these records would be labelled{_advice(found, settings)}")
    if theirs:
        _print_differences(console, events, theirs.label(found.posts).events, shown)
    elif shown and (flagged := [event for event in events if event["decision"] in FLAGGED]):
        console.print("\nFlagged, riskiest first:")
        EventTable(console).add(sorted(flagged, key=lambda event: -event.get("risk", 1))[:shown])


def _as_a_worker_would(settings: Settings) -> tuple[Labeller, str]:
    """A check comes before the topics are made, or from a machine that has no way to the store."""
    try:
        return released_labeller(settings), ""
    except ModstreamError as error:
        return Labeller.from_settings(settings), f", the shipped one, since no release could be had ({error})"


def _fields(found: Survey, settings: Settings) -> Table:
    roles = dict.fromkeys(settings.extra_fields, "extra")
    roles |= {settings.id_field: "id", settings.text_field: "text", settings.author_field: "author"}
    paths = sorted(found.fields, key=lambda path: (path not in roles, -found.fields[path].kinds.total()))
    table = _table("field", "kind", "records", "share", "read as")
    for path in paths[:SHOWN_FIELDS]:
        kinds = found.fields[path].kinds
        name = Text(printable(path[:60]))
        table.add_row(name, " or ".join(kinds), *_share(kinds.total(), found.records), roles.get(path))
    if len(paths) > SHOWN_FIELDS:
        table.add_row(f"and {len(paths) - SHOWN_FIELDS:,} more")
    return table


def _outcomes(found: Survey, events: Sequence[Event]) -> Table:
    decisions = Counter(event["decision"] for event in events)
    rows = {
        "labelled": len(events),
        **{f"  {decision}": count for decision, count in decisions.most_common()},
        "flagged": sum(decisions[each] for each in decisions if each in FLAGGED),
        "dead letters": found.dead.total(),
        **{f"  {reason}": count for reason, count in found.dead.most_common()},
        "skipped by the filter": found.filtered,
        "tombstones": found.tombstones,
    }
    table = _table("outcome", "records", "share")
    for name, count in rows.items():
        table.add_row(Text(name), *_share(count, found.records))
    return table


def _advice(found: Survey, settings: Settings) -> str:
    if found.filtered:
        return ": check --filter"
    guesses = {
        "id": (settings.id_field, found.likely_id()),
        "text": (settings.text_field, found.likely_text()),
    }
    flags = [
        f"--{name}-field {shlex.quote(printable(guess))}"
        for name, (field, guess) in guesses.items()
        if guess and field not in found.fields
    ]
    return f": try {' '.join(flags)}" if flags else ""


def _print_differences(console: Console, ours: Sequence[Event], theirs: Sequence[Event], shown: int) -> None:
    moves: dict[tuple[str, str], list[Event]] = {}
    for before, after in zip(ours, theirs, strict=True):
        if before["decision"] != after["decision"]:
            moves.setdefault((before["decision"], after["decision"]), []).append(after)
    console.print(f"\n{sum(map(len, moves.values())):,} of {len(ours):,} posts would be decided differently.")
    for (old, new), events in sorted(moves.items()):
        console.print(f"\nFrom {old} to {new}: {len(events):,}")
        EventTable(console).add(events[:shown])


def _table(*headers: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(
            header, justify="right" if header in ("records", "share") else "left", overflow="fold"
        )
    return table


def _share(count: int, total: int) -> tuple[str, str]:
    return f"{count:,}", f"{count / total:.1%}"

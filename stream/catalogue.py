"""What `modstream model` does and prints."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import orjson

from models.bundle import SHIPPED as SHIPPED_FOLDER
from models.bundle import Bundle
from models.errors import ModstreamError
from stream import releases
from stream.following import warmed_up
from stream.printable import printable
from stream.releases import SHIPPED, Releases, read_releases, version_of
from stream.settings import Settings
from stream.shelf import Shelf, manifest_hash

# A worker that is behind gives a new model posts from before its release.
_ALLOWED_LAG = timedelta(minutes=5)


def listing(settings: Settings) -> Iterator[str]:
    """The stored bundles, newest first, and the trainer's last word."""
    shelf, state = Shelf.from_settings(settings), read_releases(settings)
    stored, reports = shelf.stored_at(), shelf.report_names()
    last_report = {version: name for name, version in reports.items() if version}
    rows = [("model", "state", "stored", "trainer")]
    for version in (*sorted(state.protected - stored.keys()), *reversed(stored)):
        when = _time(stored[version]) if version in stored else "NOT IN THE STORE"
        decision = _outcome(shelf, last_report[version])[0] if version in last_report else "-"
        rows.append((version, _state(state, version), when, decision))
    rows.append((SHIPPED, _state(state, None), "-", "-"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths, strict=True)).rstrip()
    if reports:
        decision, reasons = _outcome(shelf, max(reports))
        yield f"\nThe trainer's last round, in {max(reports)}: {decision}"
        yield from (f"  {reason}" for reason in reasons)


def details(settings: Settings, wanted: str | None) -> Iterator[str]:
    """One model, the current one by default. Its reports are there even when its weights are pruned."""
    shelf, state = Shelf.from_settings(settings), read_releases(settings)
    version = _version(wanted) if wanted else version_of(state.current)
    reports = shelf.reports(version) if version else []
    history = [each for each in state.history if version in (each.model, each.replaces)]
    yield f"model    {version or f'{SHIPPED} ({Bundle.open(SHIPPED_FOLDER).version})'}"
    if version:
        try:
            with shelf.open(version) as bundle:
                yield f"bundle   verified, sha256 {manifest_hash(bundle)}"
        except ModstreamError as error:
            if not (reports or history or version in shelf.versions()):
                raise
            yield f"bundle   {error}"
    yield f"state    {_state(state, version)}"
    for each in history:
        yield f"{each.action:8} {_time(each.at)}  {each.replaces or SHIPPED} -> {each.model or SHIPPED}"
    for report in reports:
        yield f"report   {orjson.dumps(report, option=orjson.OPT_INDENT_2).decode()}"


def promote(settings: Settings, wanted: str) -> Iterator[str]:
    """`wanted` is a stored version, `shipped`, or the folder of a bundle, which is put in the store."""
    shelf = Shelf.from_settings(settings)
    if wanted != SHIPPED and Path(wanted).is_dir():
        warmed_up(settings, Path(wanted))
        wanted = shelf.put(Bundle.open(Path(wanted)))
    elif version := _version(wanted):
        with shelf.open(version) as bundle:
            warmed_up(settings, bundle.folder)
    done = releases.promote(settings, shelf, _version(wanted))
    instead = " again" if done.replaces == done.model else f", in place of {done.replaces or SHIPPED}"
    yield f"Released {wanted}{instead}."
    # Going back to the shipped model must work while the store is away.
    if done.model:
        for pruned in shelf.prune(read_releases(settings).protected, settings.keep_models):
            yield f"Pruned {pruned}."


def roll_back(settings: Settings) -> Iterator[str]:
    done = releases.roll_back(settings, Shelf.from_settings(settings))
    yield f"Rolled back {done.replaces}. The current model is {done.model or SHIPPED}."
    if times := [each.at for each in read_releases(settings).history if each.model == done.replaces]:
        yield "To score again the posts since a little before its release:"
        group, start = f"again-{done.at:%Y%m%d-%H%M%S}", _time(times[0] - _ALLOWED_LAG)
        yield f"  modstream worker --group {group} --start {start} --http-port 0"


def _version(wanted: str) -> str | None:
    return None if wanted == SHIPPED else wanted


def _state(state: Releases, version: str | None) -> str:
    if version == version_of(state.current):
        return "current"
    if version == version_of(state.previous):
        return "previous"
    if version in state.rolled_back:
        return "rolled back"
    return "earlier" if version in map(version_of, state.standing) else "never released"


def _outcome(shelf: Shelf, name: str) -> tuple[str, list[str]]:
    with suppress(ModstreamError, KeyError, TypeError):
        report = shelf.report(name)
        return printable(str(report["decision"])), [printable(str(each)) for each in report["reasons"]]
    return "unreadable", []


def _time(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"

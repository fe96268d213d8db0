"""`modstream trainer`."""

from pathlib import Path
from typing import Annotated

import typer

from models.errors import ModstreamError
from modstream.file_flags import BadRows, DelimiterFlag, EncodingFlag, FormatFlag
from modstream.flags import with_settings
from modstream.torch_extra import require_torch_extra
from stream.files import Layout
from stream.settings import (
    HttpSettings,
    KafkaSettings,
    ModelSettings,
    Settings,
    StoreSettings,
    TopicSettings,
    TrainerSettings,
)


@with_settings(TrainerSettings, KafkaSettings, TopicSettings, StoreSettings, ModelSettings, HttpSettings)
def trainer(
    settings: Settings,
    once: Annotated[bool, typer.Option("--once", help="Run one round, due or not, and exit.")] = False,
    file: Annotated[
        Path | None,
        typer.Option(
            "--import", metavar="FILE", help="Store a file's feedback and exit, or go on to --once."
        ),
    ] = None,
    moderator: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose the imported verdicts are, where a row does not say."),
    ] = None,
    input_format: FormatFlag = None,
    delimiter: DelimiterFlag = None,
    encoding: EncodingFlag = "utf-8",
) -> None:
    """Collect moderators' feedback, retrain on it, and release each model that passes the gate.

    Every round starts from the shipped model, or from the bundle that --model names.
    """
    if file:
        _import(settings, file, Layout(input_format, delimiter, encoding), moderator)
        if not once:
            return
    require_torch_extra("trainer")
    from trainer.feedback import service

    if not once:
        service.run_forever(settings)
    report = service.run_once(settings)
    if report.decision == "failed":
        raise ModstreamError(f"the round failed: {report.reasons[0]}")
    typer.echo(" ".join(filter(None, [report.decision.capitalize(), report.model])))
    for reason in report.reasons:
        typer.echo(f"  {reason}")


def _import(settings: Settings, file: Path, layout: Layout, moderator: str | None) -> None:
    from trainer.feedback.importing import read_entries
    from trainer.feedback.store import FeedbackStore

    bad = BadRows(str(file))
    unused: set[str] = set()
    entries = list(bad.skip(read_entries(file, layout, moderator, unused.add)))
    store = FeedbackStore.from_settings(settings)
    stored = store.add(entries)
    standing = {entry.key: entry.feedback for entry in store.entries()}
    overruled = sum(standing.get(entry.key) != entry.feedback for entry in entries)
    typer.echo(f"{stored:,} stored, {max(0, len(entries) - stored - overruled):,} repeated")
    if overruled:
        typer.echo(f"{overruled:,} left out: erased, or the moderator has a verdict with a later decided_at")
    if unused:
        typer.echo(f"Columns left out: {', '.join(map(repr, sorted(unused)))}")
    bad.raise_if_any()

"""`modstream evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from models.errors import ModstreamError
from modstream.file_flags import BadRows, DelimiterFlag, EncodingFlag, FormatFlag
from modstream.flags import with_settings
from modstream.torch_extra import require_torch_extra
from stream.files import Layout, PostFile
from stream.settings import FieldSettings, ModelSettings, Settings


def _share(text: str) -> float:
    """A bare 1 could be 1% or all, so it is refused with the rest."""
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise typer.BadParameter(f"{text!r} is not a share between 0 and 100%: write it as 5% or 0.05")
    return share


def _share_option(description: str) -> Any:
    return typer.Option(parser=_share, metavar="SHARE", help=description)


def _label_option(description: str) -> Any:
    return typer.Option(metavar="LABEL", help=f"{description} Repeatable.")


@with_settings(FieldSettings, ModelSettings)
def evaluate(
    settings: Settings,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Labelled posts: CSV, TSV or JSON Lines.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="An HTML file to write, with plots.")] = None,
    compare: Annotated[Path | None, typer.Option(help="A second bundle's folder, to compare.")] = None,
    precision: Annotated[
        float | None, _share_option("The precision to find a threshold for. Unset: 90%.")
    ] = None,
    budget: Annotated[
        float | None, _share_option("The share of posts that you can review. Unset: 5%.")
    ] = None,
    abusive_share: Annotated[float | None, _share_option("How much of your real traffic is abusive.")] = None,
    mistakes: Annotated[int, typer.Option(min=0, help="Posts to show of each kind of mistake.")] = 5,
    label_field: Annotated[
        str | None, typer.Option(help="Where the label is. Unset: label, flagged or labels.flagged.")
    ] = None,
    abusive: Annotated[list[str] | None, _label_option("A label that means abusive.")] = None,
    harmless: Annotated[list[str] | None, _label_option("A label that means harmless.")] = None,
    skip: Annotated[list[str] | None, _label_option("A label whose rows are left out.")] = None,
    input_format: FormatFlag = None,
    delimiter: DelimiterFlag = None,
    encoding: EncodingFlag = "utf-8",
    data: Annotated[
        Path | None, typer.Option(help="In place of FILE, the folder of public sets; see docs/training.md.")
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(help="With --data: JSON Lines of hard posts with their right results.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="With --data: rows to read of each split, for a try.")
    ] = None,
) -> None:
    """Measure a model (--model; unset, the shipped one) on your labelled file, or on the public test sets."""
    if data and not file:
        if any((report, compare, precision, budget, abusive_share, label_field, abusive, harmless, skip)):
            raise ModstreamError(
                "--report, --compare and the flags for shares and labels need a FILE, not --data"
            )
        _print_public_table(settings, data, cases, limit)
        return
    if data or not file:
        raise ModstreamError("give either a file of labelled posts or, with --data, the public sets' folder")
    if cases or limit:
        raise ModstreamError("--cases and --limit go with --data, not with a file")
    if report and report.exists() and file.exists() and report.samefile(file):
        raise ModstreamError("--report would overwrite the file that is being read")
    if report and not report.parent.is_dir():
        raise ModstreamError(f"cannot write {report}: there is no folder {report.parent}")

    from stream.labeller import Labeller
    from trainer.labelled.findings import Findings, Questions
    from trainer.labelled.labels import Labels
    from trainer.labelled.sample import read_sample, score
    from trainer.labelled.terminal import print_findings

    labels = Labels(label_field, abusive or [], harmless or [], skip or [])
    # So that the reader finds the label's column too, whatever its capitals.
    fields = settings.model_copy(update={"extra_fields": list(labels.fields)})
    with PostFile(file, fields, Layout(input_format, delimiter, encoding)) as posts:
        bad_rows = BadRows(posts.name)
        sample = read_sample(posts.name, bad_rows.skip(posts.numbered()), labels)

    labellers = [
        Labeller.from_settings(settings.model_copy(update={"model": model, "redis_url": None}))
        for model in [settings.model, *([compare] if compare else [])]
    ]
    scored = [score(sample, labeller) for labeller in labellers]
    questions = Questions(precision or 0.9, budget or 0.05, abusive_share, mistakes)
    findings = Findings(replace(sample, unreadable=bad_rows.count), scored, questions)
    if report:
        from trainer.labelled.page import write_page

        write_page(findings, report)
    print_findings(findings)
    bad_rows.raise_if_any()


def _print_public_table(settings: Settings, data: Path, cases: Path | None, limit: int | None) -> None:
    require_torch_extra("evaluate --data")
    from trainer.corpus import Corpus
    from trainer.report import print_quality

    print_quality(settings, Corpus(data, limit), cases)

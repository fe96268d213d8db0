"""`modstream evaluate`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from models.errors import ModstreamError
from modstream.file_flags import BadRows, DelimiterFlag, EncodingFlag, FormatFlag
from modstream.flags import with_settings
from modstream.torch_extra import require_torch_extra
from stream.events import Post
from stream.files import Layout, PostFile
from stream.settings import FieldSettings, ModelSettings, Settings

if TYPE_CHECKING:
    from trainer.labelled.sample import Sample, Scored
    from trainer.papers.recipes import PaperBundle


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
    predictions: Annotated[
        Path | None, typer.Option(help="With a paper's bundle: a JSON Lines file for its predictions.")
    ] = None,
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
    detoxify: Annotated[
        bool, typer.Option("--detoxify", help="With --data: run Detoxify on the same rows.")
    ] = False,
    card: Annotated[
        Path | None, typer.Option(help="With --data: a Markdown file for the model card.")
    ] = None,
) -> None:
    """Measure a model (--model; unset, the shipped one) on your labelled file, or on the public test sets."""
    wants_risk = any((report, compare, precision, budget, abusive_share, abusive, harmless))
    if data and not file:
        if wants_risk or label_field or skip:
            raise ModstreamError(
                "--report, --compare and the flags for shares and labels need a FILE, not --data"
            )
        _print_public_table(settings, data, limit, predictions, cases, detoxify, card)
        return
    if data or not file:
        raise ModstreamError("give either a file of labelled posts or, with --data, the public sets' folder")
    if cases or limit or detoxify or card:
        raise ModstreamError("--cases, --limit, --detoxify and --card go with --data, not with a file")
    _check_outputs(file, {"--report": report, "--predictions": predictions})

    from trainer.labelled.findings import Findings, Questions
    from trainer.labelled.labels import Labels
    from trainer.labelled.sample import read_sample
    from trainer.labelled.terminal import print_findings

    labels = Labels(label_field, abusive or [], harmless or [], skip or [])
    # So that the reader finds the label's column too, whatever its capitals.
    fields = settings.model_copy(update={"extra_fields": list(labels.fields)})
    paper = _paper(settings, settings.model, predictions)
    if paper and settings.policy and not compare:
        raise ModstreamError("no policy applies to a paper's bundle: leave out --policy")
    with PostFile(file, fields, Layout(input_format, delimiter, encoding)) as posts:
        bad_rows = BadRows(posts.name)
        rows: Iterable[tuple[int, Post, dict[str, Any]]] = bad_rows.skip(posts.numbered())
        if paper:
            from trainer.papers import evaluating

            rows = list(rows)
            if predictions:
                evaluating.write_predictions(paper, rows, predictions)
            has_labels = any(labels.written(record) for *_, record in rows)
            if not (has_labels or predictions or wants_risk):
                raise ModstreamError(
                    f"{posts.name}: no post has a label: see --label-field, or label them with --predictions"
                )
            if not wants_risk and (
                not has_labels or evaluating.print_class_scores(paper, posts.name, rows, labels)
            ):
                bad_rows.raise_if_any()
                return
            labels.add_meanings(evaluating.meanings(paper))
        sample = read_sample(posts.name, rows, labels)

    models = [(settings.model, paper), *([(compare, _paper(settings, compare))] if compare else [])]
    scorers = [_scorer(settings, *model) for model in models]
    questions = Questions(precision or 0.9, budget or 0.05, abusive_share, mistakes)
    scored = [scorer(sample) for scorer in scorers]
    findings = Findings(replace(sample, unreadable=bad_rows.count), scored, questions)
    if report:
        from trainer.labelled.page import write_page

        write_page(findings, report)
    print_findings(findings)
    bad_rows.raise_if_any()


def _check_outputs(file: Path | None, outputs: dict[str, Path | None]) -> None:
    for flag, path in outputs.items():
        if path and file and path.exists() and file.exists() and path.samefile(file):
            raise ModstreamError(f"{flag} would overwrite the file that is being read")
        if path and not path.parent.is_dir():
            raise ModstreamError(f"cannot write {path}: there is no folder {path.parent}")


def _paper(settings: Settings, folder: Path | None, predictions: Path | None = None) -> PaperBundle | None:
    """The bundle in `folder`, if it is a paper's."""
    from models.bundle import paper_recipe

    if not folder or not paper_recipe(folder):
        if predictions:
            raise ModstreamError("--predictions is for a paper's bundle; for any other, use modstream score")
        return None
    require_torch_extra("a paper's bundle")
    from trainer.papers.recipes import load

    return load(folder, settings.device)


def _scorer(settings: Settings, folder: Path | None, paper: PaperBundle | None) -> Callable[[Sample], Scored]:
    if paper:
        from trainer.papers import evaluating

        return partial(evaluating.score, bundle=paper)
    from stream.labeller import Labeller
    from trainer.labelled.sample import score

    own = settings.model_copy(update={"model": folder, "redis_url": None})
    return partial(score, labeller=Labeller.from_settings(own))


def _print_public_table(
    settings: Settings,
    data: Path,
    limit: int | None,
    predictions: Path | None,
    cases: Path | None,
    detoxify: bool,
    card: Path | None,
) -> None:
    require_torch_extra("evaluate --data")
    from trainer.corpus import Corpus

    _check_outputs(None, {"--predictions": predictions, "--card": card})
    if paper := _paper(settings, settings.model, predictions):
        if cases or detoxify or card or settings.policy:
            raise ModstreamError(
                "--cases, --detoxify, --card and --policy need a model that can be served, not a paper's"
            )
        from trainer.papers.evaluating import print_public_scores

        print_public_scores(paper, Corpus(data, limit), predictions)
    else:
        from stream.labeller import Labeller
        from trainer.card import print_quality

        as_shipped = {"policy": None, "device": "cpu"} if card else {}
        labeller = Labeller.from_settings(settings.model_copy(update={"redis_url": None, **as_shipped}))
        print_quality(labeller, Corpus(data, limit), cases, detoxify, card)
    if limit:
        print(f"\nA try: only the first {limit:,} rows of each split were read, and they may not be typical.")

"""The model card: what a bundle does on the public test sets, and where it came from."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random

from jinja2 import Template

from stream.labeller import Labeller
from trainer import measures
from trainer.card.fairness import false_flags_by_group
from trainer.card.thresholds import Thresholds, judged_posts
from trainer.corpus import Corpus
from trainer.disguises import HELD_OUT, TRAINED
from trainer.quality import Label, flagged_abuse, still_flagged
from trainer.report import label_with_detoxify, labelling, quality_lines, shown

_TEMPLATE = Path(__file__).with_name("card.md.jinja")
_ATTACKS = ("insult", "threat", "identity_hate")


def print_quality(
    labeller: Labeller, corpus: Corpus, cases: Path | None, detoxify: bool, card: Path | None
) -> None:
    model = f"{labeller.moderator.version} on {labeller.moderator.engine_name}"
    labels = {"modstream": labelling(labeller), **({"Detoxify": label_with_detoxify} if detoxify else {})}
    print(f"Model {model}\n")
    table = []
    for line in quality_lines(labels["modstream"], corpus, cases, labels.get("Detoxify")):
        print(line, flush=True)
        table.append(line)
    if card:
        _write_card(card, model, table, labels, corpus)


def _write_card(path: Path, model: str, table: list[str], labels: dict[str, Label], corpus: Corpus) -> None:
    """`labels` has the model's first, by the name of its column. The plot goes beside `path`, as SVG."""
    attacks = {"Detoxify, attacks": partial(label_with_detoxify, risks=_ATTACKS)} if len(labels) > 1 else {}
    thresholds = Thresholds(labels | attacks, judged_posts(corpus))
    plot = path.with_suffix(".svg")
    thresholds.plot(plot)
    label = next(iter(labels.values()))
    abusive = flagged_abuse(label, corpus)
    disguises = {
        kind.__name__.strip("_").replace("_", " "): [
            "no" if kind in HELD_OUT else "yes",
            shown(still_flagged(label, abusive, [kind], Random(0))),
        ]
        for kind in dict.fromkeys([*HELD_OUT, *TRAINED])
    }
    groups = {
        group: [str(len(columns[0])), *(shown(measures.average(flags)) for flags in columns)]
        for group, columns in false_flags_by_group(list(labels.values()), corpus).items()
    }
    page = Template(_TEMPLATE.read_text("utf-8"), keep_trailing_newline=True).render(
        model=model,
        table="\n".join(table),
        thresholds=thresholds,
        plot=plot.name,
        names=list(labels),
        attacks=list(attacks),
        limit=corpus.limit,
        disguises=disguises,
        groups=groups,
        markdown=lambda header, rows: "\n".join(_markdown(header, rows)),
    )
    path.write_text(page, "utf-8")


def _markdown(header: Sequence[str], rows: dict[str, list[str]]) -> Iterator[str]:
    yield f"| {' | '.join(header)} |"
    yield "|---" * len(header) + "|"
    for name, cells in rows.items():
        yield f"| {' | '.join([name, *cells])} |"

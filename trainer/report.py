"""The quality table as Markdown that reads well on a terminal too."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from stream.events import Event
from stream.labeller import Labeller
from trainer.corpus import Corpus
from trainer.measures import Figure
from trainer.quality import Label, flagging_table, quality_table

_WIDTHS = (27, 24, 22, 6, 6, 22)


def labelling(labeller: Labeller) -> Label:
    """Tables share rows, so each text is labelled once."""
    known: dict[str, Event] = {}

    def label(texts: Sequence[str]) -> list[Event]:
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, labeller.label([{"id": "", "text": text} for text in new]).events, strict=True))
        return [known[text] for text in texts]

    return label


def label_with_detoxify(texts: Sequence[str], risks: Sequence[str] = ("toxic",)) -> list[dict[str, Any]]:
    """Its `toxic` score stands for ours: on HateCheck it beats its own `identity_hate`."""
    from trainer.detoxify import detoxify

    return [
        {
            "risk": max(chances[name] for name in risks),
            "offensive": (toxic := chances["toxic"]),
            "categories": {"hate": toxic},
            "decision": "review" if toxic >= 0.5 else "allow",
        }
        for chances in detoxify(texts)
    ]


def quality_lines(label: Label, corpus: Corpus, cases: Path | None, peer: Label | None) -> Iterator[str]:
    """Each line comes as soon as it is measured."""
    theirs = {result[:2]: result.figure for result in flagging_table(peer, corpus, cases)} if peer else {}
    header = ["data", "measure", "% (95% interval)", "bar", "", *["Detoxify"] * bool(peer)]
    yield _line(header)
    yield _line(["-" * width for width in _WIDTHS[: len(header)]])
    for result in quality_table(label, corpus, cases):
        bar = f"{'≤' if result.lower_is_better else '≥'} {result.bar:g}"
        cells = [*result[:2], shown(result.figure), bar, "met" if result.is_met else "missed"]
        yield _line([*cells, shown(theirs[result[:2]]) if result[:2] in theirs else ""][: len(header)])


def shown(figure: Figure) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(*figure)


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, _WIDTHS, strict=False)) + " |"

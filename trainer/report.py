"""Show the quality table, as Markdown that reads well on a terminal too."""

from collections.abc import Sequence
from pathlib import Path

from stream.events import Event
from stream.labeller import Labeller
from stream.settings import Settings
from trainer.corpus import Corpus
from trainer.quality import quality_table

_LINE = "| {:27} | {:24} | {:>6} | {:>12} | {:>6} | {:6} |"


def print_quality(settings: Settings, corpus: Corpus, cases: Path | None) -> None:
    """Each row is printed as soon as it is measured."""
    labeller = Labeller.from_settings(settings.model_copy(update={"redis_url": None}))

    def label(texts: Sequence[str]) -> list[Event]:
        return labeller.label([{"id": str(index), "text": text} for index, text in enumerate(texts)]).events

    print(f"Model {labeller.moderator.version} on {labeller.moderator.engine_name}\n")
    header = _LINE.format("data", "measure", "%", "95% interval", "bar", "")
    print(header, "".join(character if character == "|" else "-" for character in header), sep="\n")
    for result in quality_table(label, corpus, cases):
        value, low, high = result.figure
        bar = f"{'≤' if result.lower_is_better else '≥'} {result.bar:g}"
        cells = (f"{value:.1f}", f"{low:.1f} to {high:.1f}", bar, "met" if result.is_met else "missed")
        print(_LINE.format(result.data, result.measure, *cells), flush=True)

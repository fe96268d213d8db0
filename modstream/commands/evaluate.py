"""`modstream evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from modstream.flags import with_settings
from modstream.torch_extra import require_torch_extra
from stream.settings import ModelSettings, Settings


@with_settings(ModelSettings)
def evaluate(
    settings: Settings,
    data: Annotated[Path, typer.Option(help="The folder of data sets; see docs/training.md.")],
    cases: Annotated[
        Path | None, typer.Option(help="JSON Lines of hard posts with their right results.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Rows to read of each split, for a try.")] = None,
) -> None:
    """Print the quality table of a model (--model; unset, the shipped one) on the public test sets."""
    require_torch_extra("evaluate")
    from trainer.corpus import Corpus
    from trainer.report import print_quality

    print_quality(settings, Corpus(data, limit), cases)

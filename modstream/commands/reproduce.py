"""`modstream reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from modstream.commands.train import DataFlag, LimitFlag, SetFlag
from modstream.torch_extra import require_torch_extra


def reproduce(
    data: DataFlag,
    out: Annotated[Path, typer.Option(help="The folder for results, pictures, bundles and BERT's features.")],
    tables: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TABLE]...",
            help="two-layer-1 to -3, two-layer-misses, joint-2 to -4, or figure-3 to -5. Unset: all.",
        ),
    ] = None,
    limit: LimitFlag = None,
    assignments: SetFlag = None,
    seeds: Annotated[
        int,
        typer.Option(min=0, max=3, help="Seeds to run of the headline rows. 0 only prints what is finished."),
    ] = 3,
) -> None:
    """Make the papers' tables and figures again. This takes hours; run the same command again to resume."""
    require_torch_extra("reproduce")
    from trainer.corpus import Corpus
    from trainer.papers import reproducing
    from trainer.papers.options import read_assignments
    from trainer.papers.results import Results

    results = Results(out, Corpus(data, limit), read_assignments(assignments or []))
    reproducing.reproduce(tables or [], results, seeds)

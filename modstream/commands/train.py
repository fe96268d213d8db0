"""`modstream train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from modstream.torch_extra import require_torch_extra


def train(
    recipe: Annotated[Literal["serving"], typer.Argument(help="What to train.")],
    data: Annotated[Path, typer.Option(help="The folder of data sets; see docs/training.md.")],
    out: Annotated[Path, typer.Option(help="The folder for the bundle, and for the checkpoint meanwhile.")],
    limit: Annotated[int | None, typer.Option(min=1, help="Rows to read of each split, for a try.")] = None,
    posts: Annotated[int, typer.Option(min=1, help="Labelled posts to show the network in all.")] = 350_000,
    encoder: Annotated[
        str, typer.Option(help="The pretrained BERT to start from: a name or a folder.")
    ] = "sentence-transformers/all-MiniLM-L6-v2",
) -> None:
    """Train a model and write its bundle. Run the same command again to resume one that was stopped."""
    require_torch_extra("train")
    from trainer import serving
    from trainer.corpus import Corpus

    bundle = serving.train(Corpus(data, limit), out, encoder, posts)
    typer.echo(f"Wrote {bundle.version} to {out}. Serve it with --model {out}")

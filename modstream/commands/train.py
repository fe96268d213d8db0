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
        str, typer.Option(help="What to start from: a pretrained BERT, by name or folder, or a bundle.")
    ] = "sentence-transformers/all-MiniLM-L6-v2",
    feed_forward: Annotated[int, typer.Option(min=1, help="Narrow the layers to this many units.")] = 768,
    teacher: Annotated[
        str, typer.Option(help="A Detoxify model to learn from as well, or none.")
    ] = "unitary/toxic-bert",
    normalization: Annotated[bool, typer.Option(help="Leave it out to measure what it gives.")] = True,
) -> None:
    """Train a model and write its bundle. Run the same command again to resume one that was stopped."""
    require_torch_extra("train")
    from trainer import serving
    from trainer.corpus import Corpus

    options = serving.Recipe(
        encoder, posts, feed_forward, None if teacher == "none" else teacher, normalization
    )
    bundle = serving.train(Corpus(data, limit), out, options)
    typer.echo(f"Wrote {bundle.version} to {out}. Serve it with --model {out}")

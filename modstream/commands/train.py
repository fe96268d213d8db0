"""`modstream train`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from models.errors import ModstreamError
from modstream.torch_extra import require_torch_extra

DataFlag = Annotated[Path, typer.Option("--data", help="The folder of data sets; see docs/training.md.")]
LimitFlag = Annotated[
    int | None, typer.Option("--limit", min=1, help="Rows to read of each split, for a try.")
]
SetFlag = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting from docs/papers.md. Repeatable."),
]
_FOR_PAPERS = {"recipe", "data", "out", "limit", "encoder", "assignments", "cache"}


def train(
    context: typer.Context,
    recipe: Annotated[
        Literal["serving", "paper-joint", "paper-two-layer"], typer.Argument(help="What to train.")
    ],
    data: DataFlag,
    out: Annotated[Path, typer.Option(help="The folder for the bundle, and for the checkpoint meanwhile.")],
    limit: LimitFlag = None,
    posts: Annotated[int, typer.Option(min=1, help="Labelled posts to show the network in all.")] = 350_000,
    encoder: Annotated[
        str, typer.Option(help="A pretrained BERT, by name or folder. The serving recipe takes a bundle too.")
    ] = "sentence-transformers/all-MiniLM-L6-v2",
    feed_forward: Annotated[int, typer.Option(min=1, help="Narrow the layers to this many units.")] = 768,
    teacher: Annotated[
        str, typer.Option(help="A Detoxify model to learn from as well, or none.")
    ] = "unitary/toxic-bert",
    normalization: Annotated[bool, typer.Option(help="Leave it out to measure what it gives.")] = True,
    assignments: SetFlag = None,
    cache: Annotated[
        Path | None, typer.Option(help="A folder in which papers' runs share BERT's features and stages.")
    ] = None,
) -> None:
    """Train a model and write its bundle. Run the same command again to resume one that was stopped.

    The defaults shown are the serving recipe's. A paper's recipe has its own encoder, and takes --set.
    """
    given = {
        name
        for name in context.params
        if getattr(context.get_parameter_source(name), "name", "") != "DEFAULT"
    }
    if recipe == "serving" and (assignments or cache):
        raise ModstreamError("--set and --cache go with the papers' recipes")
    if recipe != "serving" and (stray := given - _FOR_PAPERS):
        raise ModstreamError(
            f"--{min(stray).replace('_', '-')} goes with the serving recipe; {recipe} takes --set"
        )
    require_torch_extra("train")
    from trainer.corpus import Corpus

    if recipe != "serving":
        from trainer.papers.options import read_assignments, to_options

        values = read_assignments(assignments or []) | ({"encoder": encoder} if "encoder" in given else {})
        chosen = to_options(recipe, values)
        from trainer.papers import recipes

        version = recipes.train(chosen, Corpus(data, limit), out, cache)
        command = shlex.join(["modstream", "evaluate", "--data", str(data), "--model", str(out)])
        typer.echo(f"Wrote {version} to {out}. Measure it with {command}")
        return

    from trainer import serving

    options = serving.Recipe(
        encoder, posts, feed_forward, None if teacher == "none" else teacher, normalization
    )
    bundle = serving.train(Corpus(data, limit), out, options)
    typer.echo(f"Wrote {bundle.version} to {out}. Serve it with --model {out}")

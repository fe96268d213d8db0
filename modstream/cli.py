"""The `modstream` command."""

import os
import sys
from importlib import import_module

import typer

from models.errors import ModstreamError
from modstream.lasting import lasting

# Each is a function, or a `typer.Typer` of subcommands, in the module of its name in `modstream.commands`.
COMMANDS = {
    "demo": "Run the whole pipeline on made-up posts, with nothing else installed.",
    "score": "Label the posts in a file, or one post.",
    "worker": "Label the posts that arrive on Kafka.",
    "serve": "Label posts over HTTP, as they are written.",
    "review": "Serve the page on which moderators judge flagged posts.",
    "check": "Sample the input topics and show what a worker would make of them.",
    "topics": "Create the topics.",
    "send": "Put the posts in a file on the input topic.",
    "tail": "Show labelled events as they arrive.",
    "redrive": "Put dead letters through the pipeline again.",
    "trainer": "Learn from moderators' feedback, and release better models.",
    "erase": "Remove a post, an author or a moderator from all that is stored.",
    "model": "List, release and roll back models.",
    "train": "Train a model and write its bundle.",
    "evaluate": "Measure a model's quality.",
    "reproduce": "Make the tables of the two papers behind the model again.",
}


def build_app(chosen: str | None) -> typer.Typer:
    """Imports only the chosen command, so that listing them all is quick."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        # Plain tracebacks: Rich's can show local variables, which hold posts and secrets.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name, summary in COMMANDS.items():
        if name != chosen:
            app.command(name, short_help=summary)(lambda: None)
            continue
        command = getattr(import_module(f"modstream.commands.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, no_args_is_help=True)
        else:
            app.command(name)(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("modstream"))
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """Streaming moderation: posts in from Kafka, labelled events out."""


def main() -> None:
    chosen = next((argument for argument in sys.argv[1:] if not argument.startswith("-")), None)
    # NumPy would start a thread for each of the host's cores, whatever the container's quota.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with lasting():
            app = build_app(chosen)
        # Typer itself ends quietly on a closed pipe, and on Ctrl-C once the command has begun.
        app(prog_name="modstream")
    except ModstreamError as error:
        sys.exit(f"modstream: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

"""`modstream model`."""

from collections.abc import Iterable
from typing import Annotated

import typer

from modstream.flags import with_settings
from stream.settings import KafkaSettings, Settings, StoreSettings, TopicSettings

model = typer.Typer(help="List, release and roll back models.")
_with_settings = with_settings(KafkaSettings, TopicSettings, StoreSettings)


@model.command("list")
@_with_settings
def list_(settings: Settings) -> None:
    """Show the stored models, which is current, and what the trainer last decided."""
    from stream import catalogue

    _print(catalogue.listing(settings))


@model.command()
@_with_settings
def show(
    settings: Settings,
    version: Annotated[str | None, typer.Argument(help="Without it, the current model.")] = None,
) -> None:
    """Verify a model's bundle, and show its releases and reports."""
    from stream import catalogue

    _print(catalogue.details(settings, version))


@model.command()
@_with_settings
def promote(
    settings: Settings,
    version: Annotated[str, typer.Argument(help="A stored version, a bundle's folder, or `shipped`.")],
) -> None:
    """Release a model to every worker, whatever the trainer decided."""
    from stream import catalogue

    _print(catalogue.promote(settings, version))


@model.command()
@_with_settings
def rollback(settings: Settings) -> None:
    """Bring back the previous model. The trainer will not release the current one again."""
    from stream import catalogue

    _print(catalogue.roll_back(settings))


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        typer.echo(line)

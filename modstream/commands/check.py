"""`modstream check`."""

from pathlib import Path
from typing import Annotated

import typer

from modstream.flags import with_settings
from stream.settings import (
    FieldSettings,
    KafkaSettings,
    ModelSettings,
    Settings,
    StoreSettings,
    TopicSettings,
)


@with_settings(KafkaSettings, TopicSettings, FieldSettings, ModelSettings, StoreSettings)
def check(
    settings: Settings,
    sample: Annotated[
        int, typer.Option("--sample", "-n", min=1, help="How many recent records to read.")
    ] = 1000,
    show: Annotated[int, typer.Option(min=0, help="How many posts to show in each list.")] = 10,
    against_policy: Annotated[
        Path | None, typer.Option(help="Show what this policy file would decide differently.")
    ] = None,
    against_model: Annotated[
        Path | None, typer.Option(help="Show what this bundle would decide differently.")
    ] = None,
) -> None:
    """Show the fields of recent records, and the flags and dead letters to expect.

    It commits nothing and writes nothing, so it is safe on a live cluster.
    """
    from stream import check

    check.check(settings, sample, show, against_policy, against_model)

"""`modstream tail`."""

import sys
from typing import Annotated, Literal

import typer

from modstream.flags import with_settings
from stream.settings import KafkaSettings, Settings, TopicSettings


@with_settings(KafkaSettings, TopicSettings)
def tail(
    settings: Settings,
    topic: Annotated[
        str, typer.Argument(help="labelled, flagged or dead, or that topic's name.")
    ] = "labelled",
    last: Annotated[
        int, typer.Option("--last", "-n", min=0, help="How many earlier records to show first.")
    ] = 10,
    everything: Annotated[bool, typer.Option("--all", help="Start from the oldest record.")] = False,
    follow: Annotated[bool, typer.Option(help="Wait for new records, until Ctrl-C.")] = True,
    output_format: Annotated[
        Literal["jsonl", "table"] | None, typer.Option(help="Unset: a table on a terminal, else jsonl.")
    ] = None,
) -> None:
    """Show an output topic's newest records, and new ones as they arrive. Commits nothing."""
    from rich.console import Console

    from stream import recent, show
    from stream.topics import output_topic
    from stream.writers import writer

    name = output_topic(settings, topic)
    output_format = output_format or ("table" if sys.stdout.isatty() else "jsonl")
    write_events = writer(output_format, sys.stdout.buffer)
    for records in recent.tail(settings, name, None if everything else last, follow):
        if name != settings.dead_topic:
            write_events(show.events_in(records))
        elif output_format == "table":
            show.print_dead_letters(records, Console())
        else:
            show.write_dead_letters(records)

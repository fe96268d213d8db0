"""`modstream topics`."""

from typing import Annotated

import typer

from modstream.flags import with_settings
from stream.settings import KafkaSettings, Settings, TopicSettings

topics = typer.Typer(help="Create and list the topics.")


@topics.command()
@with_settings(KafkaSettings, TopicSettings)
def create(
    settings: Settings,
    partitions: Annotated[int, typer.Option(min=1, help="For each topic but the releases.")] = 6,
    replicas: Annotated[
        int | None,
        typer.Option(min=1, help="Copies of each partition.  [default: 3, or fewer on fewer brokers]"),
    ] = None,
) -> None:
    """Create the topics that are missing. Those that exist are not changed."""
    from stream.topics import create_topics

    _show(settings, create_topics(settings, partitions, replicas))


@topics.command("list")
@with_settings(KafkaSettings, TopicSettings)
def list_(settings: Settings) -> None:
    """Show each topic's partitions and replicas, or that it is missing."""
    _show(settings, [])


def _show(settings: Settings, created: list[str]) -> None:
    from stream.topics import describe_topics

    found = describe_topics(settings)
    width = max(len(topic.name) for topic in found)
    typer.echo(f"{'topic':{width}}  {'role':12}  partitions  replicas  state")
    for topic in found:
        state = "created" if topic.name in created else topic.state
        counts = f"{topic.partitions or '-':>10}  {topic.replicas or '-':>8}"
        typer.echo(f"{topic.name:{width}}  {topic.role:12}  {counts}  {state}")

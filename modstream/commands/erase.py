"""`modstream erase`."""

from typing import Annotated

import typer

from models.errors import ModstreamError
from modstream.flags import with_settings
from stream.settings import KafkaSettings, Settings, StoreSettings, TopicSettings, TrainerSettings


@with_settings(KafkaSettings, TopicSettings, StoreSettings, TrainerSettings)
def erase(
    settings: Settings,
    post: Annotated[str | None, typer.Option(metavar="ID", help="A post, with every verdict on it.")] = None,
    author: Annotated[str | None, typer.Option(metavar="ID", help="An author, with their posts.")] = None,
    moderator: Annotated[str | None, typer.Option(metavar="NAME", help="A moderator's verdicts.")] = None,
) -> None:
    """Remove a post, an author or a moderator from the feedback store and the review queue, for good.

    The trainer takes no further feedback that names them. This cannot be undone.
    """
    from stream.feedback import Subject
    from trainer.feedback import erasing

    asked: dict[Subject, str | None] = {"post": post, "author": author, "moderator": moderator}
    given = [(subject, name) for subject, name in asked.items() if name]
    if len(given) != 1:
        raise ModstreamError("give one of --post, --author and --moderator")
    for line in erasing.erase(settings, *given[0]):
        typer.echo(line)

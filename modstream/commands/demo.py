"""`modstream demo`."""

from typing import Annotated

import typer

from modstream.torch_extra import require_torch_extra


def demo(
    learn: Annotated[
        bool, typer.Option("--learn", help="Show the trainer teaching a running worker a new insult.")
    ] = False,
) -> None:
    """Run a worker on made-up posts and an in-memory Kafka cluster, and show what comes out.

    Your own Kafka, Redis and model store are not used.
    """
    from stream.demo import run, run_learning

    if learn:
        require_torch_extra("demo --learn")
        run_learning()
    else:
        run()

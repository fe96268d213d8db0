"""`modstream demo`."""


def demo() -> None:
    """Run a worker on made-up posts and an in-memory Kafka cluster, and show what comes out.

    Your own Kafka and Redis settings are ignored.
    """
    from stream.demo import run

    run()

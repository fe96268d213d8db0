from modstream.flags import with_settings
from modstream.lasting import lasting
from stream.settings import WORKER_GROUPS, Settings


@with_settings(*WORKER_GROUPS)
def worker(settings: Settings) -> None:
    """Label the posts that arrive on Kafka, until stopped. Start more in the same group to share the work."""
    with lasting():
        from stream.worker import run

    run(settings)

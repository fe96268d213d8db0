"""Runs the review page: its port, and the readers that keep its queue."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog
from aiohttp import web
from aiokafka.errors import KafkaTimeoutError

from stream import logs, startup
from stream.feedback import feedback_sender
from stream.health import add_probes
from stream.lifetime import Lifetime
from stream.review.desk import Desk
from stream.review.intake import Intake
from stream.review.metrics import ReviewMetrics
from stream.review.reader import identify, open_reader
from stream.review.site import MAX_REQUEST_BYTES, Site
from stream.review.store import ReviewStore, open_store, store_path
from stream.settings import Settings
from stream.web.guard import guard
from stream.web.listen import listen

log = structlog.get_logger()

PORT = 8081

Step = Callable[[], Awaitable[None]]


def run(settings: Settings) -> None:
    """Serves until SIGTERM or SIGINT. Raises ModstreamError. For a process's main thread only."""
    logs.configure()
    app = web.Application(middlewares=[guard(settings, browser=True)], client_max_size=MAX_REQUEST_BYTES)
    topics = [settings.flagged_topic, settings.labelled_topic, settings.feedback_topic]
    startup.wait_for_kafka(settings, topics)
    identities = identify(settings, topics)
    lifetime = Lifetime(settings.shutdown_timeout)
    with open_store(store_path(settings)) as store, feedback_sender(settings) as send:
        metrics = ReviewMetrics()
        intake = Intake(settings, store, metrics)
        Site(settings, store, Desk(store, send, metrics), intake).add_to(app)
        # With Kafka away the page stays up, to say so. Whatever else goes wrong ends the process.
        add_probes(app, metrics.registry, lambda: None, lambda: None)
        lifetime.run(partial(_serve, settings, app, store, intake, identities, lifetime))
    log.info("stopped")


async def _serve(
    settings: Settings,
    app: web.Application,
    store: ReviewStore,
    intake: Intake,
    identities: dict[str, str],
    lifetime: Lifetime,
) -> None:
    reader = partial(open_reader, settings, store, identities)
    async with (
        reader(settings.flagged_topic) as flagged,
        reader(settings.labelled_topic) as labelled,
        reader(settings.feedback_topic) as feedback,
    ):
        # What was erased while we were away must never be shown.
        missed = await feedback.unread()
        while not feedback.has_read(missed) and not lifetime.stopping.is_set():
            await intake.read_erasures(feedback)
        steps: list[Step] = [
            partial(intake.read_flagged, flagged),
            partial(intake.measure, flagged),
            partial(intake.draw_samples, labelled),
            partial(intake.read_erasures, feedback),
            intake.tidy,
        ]
        async with (
            listen(app, settings, PORT, settings.shutdown_timeout) as port,
            asyncio.TaskGroup() as group,
        ):
            host = f"[{settings.http_host}]" if ":" in settings.http_host else settings.http_host
            log.info("review page", url=f"http://{host}:{port}/", queue=str(store_path(settings)))
            tasks = [group.create_task(_repeat(step)) for step in steps]
            await lifetime.stopping.wait()
            for task in tasks:
                task.cancel()


async def _repeat(step: Step) -> None:
    while True:
        with suppress(KafkaTimeoutError):
            await step()
        # A read returns at once while records are at hand, and the page must still be answered.
        await asyncio.sleep(0)

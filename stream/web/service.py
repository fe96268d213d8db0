"""`modstream serve`: labels posts over HTTP, with the worker's model, policy, cache and releases."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager

import structlog
from aiohttp import web

from models.bundle import SHIPPED
from stream import logs, startup
from stream.feedback import Feedback, feedback_sender
from stream.following import following
from stream.health import add_probes
from stream.labeller import Labeller
from stream.lifetime import Lifetime
from stream.settings import Settings
from stream.web.api import DESCRIPTIONS, Api
from stream.web.batcher import Batcher
from stream.web.guard import PROBES, guard, refuse_exposure
from stream.web.listen import listen
from stream.web.metrics import HttpMetrics
from stream.web.replies import MAX_BODY_BYTES, refusals

log = structlog.get_logger()

PORT = 8080


def run(settings: Settings) -> None:
    """Answers until SIGTERM or SIGINT. Raises ModstreamError. For a process's main thread only."""
    logs.configure()
    refuse_exposure(settings)
    metrics = HttpMetrics()
    lifetime = Lifetime(settings.shutdown_timeout)
    with ExitStack() as stack:
        send_feedback = None
        if "kafka_bootstrap" in settings.model_fields_set:
            startup.wait_for_kafka(settings, [settings.feedback_topic])
            send_feedback = stack.enter_context(feedback_sender(settings))
        else:
            log.info("kafka_bootstrap is not set, so releases are not followed and feedback is not taken")
            settings = settings.model_copy(update={"model": settings.model or SHIPPED})
        labeller = stack.enter_context(following(settings, metrics))

        async def serve() -> None:
            async with serving(settings, labeller, metrics, send_feedback, lifetime.fail):
                await lifetime.stopping.wait()

        lifetime.run(serve)
    log.info("stopped")


@asynccontextmanager
async def serving(
    settings: Settings,
    labeller: Labeller,
    metrics: HttpMetrics,
    send_feedback: Callable[[Feedback], None] | None,
    fail: Callable[[BaseException], None],
) -> AsyncIterator[int]:
    """Gives the port. `fail` is called if labelling stops. Leaving finishes the requests under way."""
    batcher = Batcher(labeller, metrics, settings)
    app = web.Application(
        middlewares=[metrics.middleware(), refusals, guard(settings, (*PROBES, *DESCRIPTIONS))],
        client_max_size=MAX_BODY_BYTES,
    )
    app.add_routes(Api(settings, batcher, send_feedback).routes())
    add_probes(app, metrics.registry, batcher.why_not_live, batcher.why_not_live)

    async def label() -> None:
        try:
            await batcher.run()
        except Exception as error:
            fail(error)

    labelling = asyncio.create_task(label())
    try:
        # aiohttp waits this long twice, and must be done before the process's own deadline.
        async with listen(app, settings, PORT, drain_seconds=0.45 * settings.shutdown_timeout) as port:
            yield port
    finally:
        labelling.cancel()

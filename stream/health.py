"""One port for metrics, liveness and readiness."""

import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import structlog
from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from models.errors import ModstreamError
from stream.settings import Settings

log = structlog.get_logger()

SILENT_SECONDS = 10.0


class Health:
    def __init__(self, stall_timeout: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._stall_timeout = stall_timeout
        self._clock = clock
        self._progressed_at = clock()
        self._reached_at: float | None = None

    def progressed(self) -> None:
        """A batch was delivered, or there was nothing to do."""
        self._progressed_at = self._clock()

    def reached_kafka(self) -> None:
        """A broker answered this member of the group."""
        self._reached_at = self._clock()

    def why_not_live(self) -> str | None:
        stalled = self._clock() - self._progressed_at
        return (
            f"work is waiting, and none was done for {stalled:.0f} s"
            if stalled > self._stall_timeout
            else None
        )

    def why_not_ready(self) -> str | None:
        if self._reached_at is None:
            return "not yet in the group"
        if self._clock() - self._reached_at > SILENT_SECONDS:
            return "Kafka does not answer, or the group is rebalancing"
        return self.why_not_live()


@asynccontextmanager
async def serve_health(
    settings: Settings, health: Health, registry: CollectorRegistry
) -> AsyncIterator[None]:
    """Answers from the worker's own event loop, so that a blocked loop fails the probes too."""

    async def live(_: web.Request) -> web.Response:
        return _answer(health.why_not_live())

    async def ready(_: web.Request) -> web.Response:
        return _answer(health.why_not_ready())

    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    app.router.add_get("/healthz", live)
    app.router.add_get("/readyz", ready)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, settings.http_host, settings.http_port).start()
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise ModstreamError(
            f"cannot listen on {settings.http_host}:{settings.http_port} ({why}): "
            "set MODSTREAM_HTTP_PORT, or MODSTREAM_HTTP_HOST"
        ) from None
    log.info("listening", host=settings.http_host, port=runner.addresses[0][1])
    try:
        yield
    finally:
        await runner.cleanup()


def _answer(fault: str | None) -> web.Response:
    return web.Response(status=503 if fault else 200, text=f"{fault or 'ok'}\n")

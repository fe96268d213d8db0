"""One port for metrics, liveness and readiness."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from stream.settings import Settings
from stream.web.listen import listen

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

    def stalled_seconds(self) -> float:
        return self._clock() - self._progressed_at

    def why_not_live(self) -> str | None:
        stalled = self.stalled_seconds()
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


def add_probes(
    app: web.Application,
    registry: CollectorRegistry,
    why_not_live: Callable[[], str | None],
    why_not_ready: Callable[[], str | None],
) -> None:
    """They answer from the command's own event loop, so that a blocked loop fails the probes too."""

    async def live(_: web.Request) -> web.Response:
        return _answer(why_not_live())

    async def ready(_: web.Request) -> web.Response:
        return _answer(why_not_ready())

    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    app.router.add_get("/healthz", live)
    app.router.add_get("/readyz", ready)


@asynccontextmanager
async def serve_health(
    settings: Settings, health: Health, registry: CollectorRegistry, default_port: int = 9400
) -> AsyncIterator[None]:
    app = web.Application()
    add_probes(app, registry, health.why_not_live, health.why_not_ready)
    async with listen(app, settings, default_port):
        yield


def _answer(fault: str | None) -> web.Response:
    return web.Response(status=503 if fault else 200, text=f"{fault or 'ok'}\n")

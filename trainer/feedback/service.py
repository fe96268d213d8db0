"""The trainer's process: it collects, and runs a round when one is due."""

import asyncio
import math
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import NoReturn

import structlog
from aiohttp import web

from models.errors import ModstreamError
from stream import logs, startup
from stream.health import Health, add_probes
from stream.releases import read_releases, version_of
from stream.settings import Settings
from stream.shelf import Shelf
from stream.web.listen import listen
from trainer.feedback.collecting import collector
from trainer.feedback.metrics import TrainerMetrics
from trainer.feedback.origins import read_origin
from trainer.feedback.report import Report, last_report
from trainer.feedback.rounds import Round
from trainer.feedback.store import FeedbackStore

log = structlog.get_logger()

PORT = 9401
_POLL_SECONDS, _RETRY_SECONDS, _REFRESH_SECONDS = 1, 5, 30
_STALL_SECONDS = 900


def run_once(settings: Settings) -> Report:
    """Collects what is there, and runs a round whether or not one is due. For a main thread only."""
    _start(settings, status_if_stopped=128 + signal.SIGTERM)
    store = FeedbackStore.from_settings(settings)
    with collector(settings, store, TrainerMetrics()) as collecting:
        collecting.catch_up()
    return Round(settings, store, Shelf.from_settings(settings)).run()


def run_forever(settings: Settings) -> NoReturn:
    """Raises ModstreamError only as it starts. Later failures are logged, and tried again."""
    _start(settings, status_if_stopped=0)
    trainer = _Trainer(settings)
    _listen(settings, trainer.metrics, trainer.health.why_not_live, lambda: trainer.fault)
    while True:
        try:
            trainer.work()
        except ModstreamError as error:
            trainer.fault = str(error)
            trainer.metrics.collecting.set(0)
            trainer.health.progressed()
            log.warning("cannot go on; trying again", why=str(error))
            time.sleep(_RETRY_SECONDS)


class _Trainer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = FeedbackStore.from_settings(settings)
        self._shelf = Shelf.from_settings(settings)
        self.metrics = TrainerMetrics()
        self.health = Health(_STALL_SECONDS)
        self.fault: str | None = "the feedback topic has not been read yet"
        self._not_before = -math.inf
        self._last = last_report(self._shelf)
        if self._last:
            self.metrics.describe(self._last)

    def work(self) -> NoReturn:
        is_due, refresh_at = False, -math.inf
        with collector(self._settings, self._store, self.metrics) as collecting:
            while True:
                # For what does not come by the topic: an import, another trainer's work, a rollback.
                if is_stale := time.monotonic() >= refresh_at:
                    self._store.refresh()
                    refresh_at = time.monotonic() + _REFRESH_SECONDS
                if collecting.catch_up() or is_stale:
                    is_due = self._is_due()
                self.fault = None
                self.metrics.collecting.set(1)
                self.health.progressed()
                if is_due and time.monotonic() >= self._not_before:
                    self._retrain()
                    is_due = self._is_due()
                time.sleep(_POLL_SECONDS)

    def _is_due(self) -> bool:
        last, erased = self._last, self._store.erased
        entries = self._store.entries()
        new = sum(entry.stored_at > (last.feedback.stored_until if last else 0) for entry in entries)
        serving = version_of(read_releases(self._settings).current) if erased else None
        origin = read_origin(self._store.files, serving)
        is_tainted = bool(origin and origin.learned_from(erased))
        self.metrics.verdicts.set(sum(not entry.feedback.withdrawn for entry in entries))
        self.metrics.new_verdicts.set(new)
        self.metrics.serving_erased.set(is_tainted)
        was_tried = last and (last.serving, last.feedback.erasures) == (serving, len(erased))
        return new >= self._settings.retrain_after or (is_tainted and not was_tried)

    def _retrain(self) -> None:
        try:
            report = Round(self._settings, self._store, self._shelf, self.health.progressed).run()
        finally:
            self._not_before = time.monotonic() + self._settings.retrain_interval
        if report.decision != "failed":
            self._last = report
        self.metrics.rounds.labels(report.decision).inc()
        self.metrics.describe(report)
        log.info("round ended", decision=report.decision, model=report.model, reasons=report.reasons)


def _start(settings: Settings, status_if_stopped: int) -> None:
    def stop(*_: object) -> None:
        # Nothing needs finishing. The alarm ends a process whose clients will not close.
        signal.alarm(math.ceil(settings.shutdown_timeout))
        sys.exit(status_if_stopped)

    logs.configure()
    signal.signal(signal.SIGTERM, stop)
    topics = [settings.feedback_topic, settings.releases_topic, settings.labelled_topic, settings.dead_topic]
    startup.wait_for_kafka(settings, topics)


def _listen(
    settings: Settings,
    metrics: TrainerMetrics,
    why_not_live: Callable[[], str | None],
    why_not_ready: Callable[[], str | None],
) -> None:
    """From a thread of its own, so that probes are answered during a round."""
    listening: Future[int] = Future()

    async def serve() -> None:
        app = web.Application()
        add_probes(app, metrics.registry, why_not_live, why_not_ready)
        try:
            async with listen(app, settings, PORT) as port:
                listening.set_result(port)
                await asyncio.Event().wait()
        except Exception as error:
            listening.set_exception(error)

    threading.Thread(target=lambda: asyncio.run(serve()), name="probes", daemon=True).start()
    listening.result()

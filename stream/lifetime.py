"""How a long-running command starts and ends: signals, a hard deadline, and failure in one line."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any

import structlog
from aiokafka.errors import KafkaError

from models.errors import ModstreamError
from stream.logs import describe

log = structlog.get_logger()


class Lifetime:
    """Owns the process, whose clients and threads cannot all be trusted to end when asked."""

    def __init__(self, shutdown_timeout: float) -> None:
        self.stopping = asyncio.Event()
        self._failure: ModstreamError | None = None
        self._deadline = threading.Timer(shutdown_timeout, self._give_up)
        self._deadline.daemon = True

    def run(self, main: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs `main`, which is to return soon after `stopping` is set. Raises only ModstreamError."""
        asyncio.run(self._guard(main))
        if self._failure:
            # The deadline stays, since Python would wait at exit for a thread that is stuck.
            raise self._failure
        self._deadline.cancel()

    def stop(self) -> None:
        if not self.stopping.is_set():
            log.info("stopping")
            self.stopping.set()
            self._deadline.start()

    def fail(self, error: BaseException) -> None:
        """Stops, and makes the first such error the reason for a non-zero exit."""
        self._failure = self._failure or _for_people(error)
        self.stop()

    async def _guard(self, main: Callable[[], Coroutine[Any, Any, None]]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stop)
        try:
            await main()
        except Exception as error:
            self.fail(error)

    def _give_up(self) -> None:
        why = self._failure or "could not finish in time, so what was not committed will be read again"
        print(f"modstream: {why}", file=sys.stderr, flush=True)
        os._exit(1)


def _for_people(error: BaseException) -> ModstreamError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ModstreamError):
        return error
    if isinstance(error, KafkaError):
        return ModstreamError(f"Kafka failed: {' '.join(str(error).split())}")
    log.error("unexpected error", **describe(error))
    return ModstreamError(f"stopped by an unexpected {type(error).__name__}: its stack is in the log above")

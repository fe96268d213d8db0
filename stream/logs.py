"""Logs as JSON lines on standard error, with no post and no secret in them.

Our own calls pass neither. A library's message may quote a record, and so may any exception, so those are
cut down here to what is known to be safe.
"""

import logging
import re
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

import structlog
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

log = structlog.get_logger()

# With a broker away, a client complains ten times a second.
REPEAT_SECONDS = 10.0


def configure() -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    logging.basicConfig(level=logging.WARNING, handlers=[LibraryLogs()], force=True)
    logging.captureWarnings(True)
    # kafka-python is used only at the start, where its failures become one line of ours.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    # It warns of each commit that takes longer than the time between two.
    logging.getLogger("mode.timers").setLevel(logging.ERROR)


def describe(error: BaseException) -> dict[str, Any]:
    """An exception's kind and where it was raised, without its message."""
    frames = traceback.extract_tb(error.__traceback__)
    return {"error": type(error).__name__, "stack": [f"{f.filename}:{f.lineno} {f.name}" for f in frames]}


class LibraryLogs(logging.Handler):
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._last: dict[tuple[str, int], float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        # Faust logs the error that ends the worker from each of its services. We report it once.
        if record.name.startswith(("faust", "mode", "stream.transport")) and error:
            return
        call = (record.pathname, record.lineno)
        if self._clock() - self._last.get(call, -REPEAT_SECONDS) < REPEAT_SECONDS:
            return
        self._last[call] = self._clock()
        level = logging.ERROR if record.levelno >= logging.ERROR else logging.WARNING
        log.log(level, _message(record), logger=record.name, **(describe(error) if error else {}))


def _message(record: logging.LogRecord) -> str:
    # asyncio, for one, writes objects into the message itself: after a bracket, or on further lines.
    template = re.split(r"[\n<]|(?<=\w)\(|(?<!\w)b?['\"]", str(record.msg), maxsplit=1)[0]
    values = iter(record.args if isinstance(record.args, tuple) else ())
    return re.sub(r"%[-.\d]*[srdf]", lambda _: _shown(next(values, None), record.name), template)


def _shown(value: object, logger: str) -> str:
    # aiokafka has records only as bytes, so its strings are the names of hosts, groups and topics.
    named = isinstance(value, str) and logger.startswith("aiokafka")
    if named or isinstance(value, int | float | TopicPartition | KafkaError | OSError):
        return str(value)
    if isinstance(value, type):
        return value.__name__
    return f"<{type(value).__name__}>"

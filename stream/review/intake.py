"""What fills the queue, and empties it: flagged posts, a sample of the allowed, and orders to erase."""

import asyncio
import random
import time
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate

import structlog
from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError
from pydantic import ValidationError

from stream.events import FLAGGED, Event, event_adapter
from stream.feedback import Erasure, read_record
from stream.outputs import source_of
from stream.parse import Unreadable
from stream.review.metrics import ReviewMetrics
from stream.review.reader import Reader
from stream.review.store import ReviewStore
from stream.settings import Settings

log = structlog.get_logger()

# No more are drawn while this many wait, so samples never pile up.
MAX_SAMPLES = 20
PAUSE_SECONDS = 1.0
TIDY_SECONDS = 60.0


class Intake:
    """Each step is to be called again and again, and may raise KafkaTimeoutError."""

    def __init__(self, settings: Settings, store: ReviewStore, metrics: ReviewMetrics) -> None:
        self._settings = settings
        self._store = store
        self._metrics = metrics
        self._erased = False
        # As last seen.
        self.unread = 0

    def is_full(self) -> bool:
        """Never with no case waiting, since no verdict could then make room."""
        over = self._store.used_bytes() >= self._settings.review_megabytes * 1_000_000
        return over and self._store.first(False, besides=()) is not None

    async def read_flagged(self, flagged: Reader) -> None:
        if self.is_full():
            await asyncio.sleep(PAUSE_SECONDS)
        else:
            self._metrics.deleted_unread.inc(await flagged.read(self._queue))

    async def read_erasures(self, feedback: Reader) -> None:
        await feedback.read(self._erase)
        if self._erased:
            self._erased = False
            self._store.flush()

    async def draw_samples(self, labelled: Reader) -> None:
        """Fetches only the records that are drawn, so its cost does not grow with the traffic."""
        unread = await labelled.unread()
        room = 0 if self.is_full() else max(0, MAX_SAMPLES - self._store.count_waiting(sample=True))
        for partition, offset in draw(unread, self._settings.review_sample, room):
            # A record that cannot be had just now is passed over, like those not drawn.
            with suppress(TimeoutError, NoOffsetForPartitionError, OffsetOutOfRangeError):
                record = await labelled.fetch(partition, offset)
                event = _event(record)
                if event and event["decision"] == "allow" and event["status"] == "scored":
                    with self._store.transaction():
                        self._store.add(event, record.timestamp / 1000)
        labelled.keep({partition: some.stop for partition, some in unread.items() if some})
        await asyncio.sleep(PAUSE_SECONDS)

    async def measure(self, flagged: Reader) -> None:
        self._metrics.waiting.set(self._store.count_waiting(sample=False))
        self._metrics.full.set(self.is_full())
        self.unread = sum(map(len, (await flagged.unread()).values()))
        self._metrics.unread.set(self.unread)
        await asyncio.sleep(PAUSE_SECONDS)

    async def tidy(self) -> None:
        with self._store.transaction():
            self._store.forget_decided(time.time())
        self._store.flush()
        await asyncio.sleep(TIDY_SECONDS)

    def _queue(self, record: ConsumerRecord) -> None:
        if (event := _event(record)) and event["decision"] in FLAGGED:
            self._store.add(event, record.timestamp / 1000)

    def _erase(self, record: ConsumerRecord) -> None:
        # The trainer dead-letters what cannot be read.
        with suppress(Unreadable):
            if record.value and isinstance(order := read_record(record.value), Erasure):
                log.info("erased", subject=order.erase, count=self._store.erase(order))
                self._erased = True


def draw(
    offsets: Mapping[TopicPartition, range], share: float, most: int
) -> Iterator[tuple[TopicPartition, int]]:
    """About `share` of the offsets, and at `most` that many, each as likely as any other."""
    partitions = list(offsets)
    starts = [0, *accumulate(len(offsets[each]) for each in partitions)]
    # Rounded by chance, or a slow topic would never give one.
    count = min(most, int(starts[-1] * share + random.random()))
    for number in random.sample(range(starts[-1]), count):
        index = bisect_right(starts, number) - 1
        yield partitions[index], offsets[partitions[index]][number - starts[index]]


def _event(record: ConsumerRecord) -> Event | None:
    try:
        return event_adapter().validate_json(record.value or b"")
    except ValidationError:
        log.warning("passed over a record that is not an event", **source_of(record))
        return None

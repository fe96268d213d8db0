"""The input side: batches of records in, and commits of only what has been acked."""

import asyncio
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic, time
from typing import Any

import structlog
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition, errors

from stream.header_names import tolerate_bad_header_names
from stream.health import Health
from stream.kafka import client_options
from stream.metrics import Metrics
from stream.settings import Settings

log = structlog.get_logger()

# One being sent, one being scored, and one ready for the model.
BATCHES_IN_FLIGHT = 3
# Keeps a batch of very long posts about as quick, and as small, as one of tweets.
BATCH_BYTES = 256 * 1024
# Records are decompressed as they are taken, so they are taken a few at a time.
RECORDS_A_POLL = 64
IDLE_SECONDS = 0.5


@dataclass
class Batch:
    records: list[ConsumerRecord] = field(repr=False)
    read_at: float = field(default_factory=monotonic)
    acked: bool = False


def new_consumer(settings: Settings, group: str | None, **options: Any) -> AIOKafkaConsumer:
    """Reads committed records only, and commits only when told to."""
    tolerate_bad_header_names()
    return AIOKafkaConsumer(
        **client_options(settings),
        client_id="modstream",
        group_id=group,
        enable_auto_commit=False,
        isolation_level="read_committed",
        max_partition_fetch_bytes=BATCH_BYTES,
        # A broker has one fetch at a time, so waiting on idle partitions holds up the busy ones.
        fetch_max_wait_ms=100,
        **options,
    )


class Source(ConsumerRebalanceListener):  # type: ignore[misc]
    """Lives on one event loop. A partition is given up only once each batch read from it has been acked."""

    def __init__(self, settings: Settings, metrics: Metrics, health: Health) -> None:
        self._settings = settings
        self._metrics = metrics
        self._health = health
        self._consumer = new_consumer(
            settings,
            settings.group,
            # Any other choice would pass over deleted records in silence: see `_rewind`.
            auto_offset_reset="none",
            session_timeout_ms=int(settings.session_timeout * 1000),
            heartbeat_interval_ms=min(1000, int(settings.session_timeout * 300)),
            rebalance_timeout_ms=30_000,
            metadata_max_age_ms=5000,
        )
        self._fetched: deque[ConsumerRecord] = deque()
        self._in_flight: deque[Batch] = deque()
        self._acked = asyncio.Event()
        # For each partition, the offset before which everything is delivered.
        self._done: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        # For each partition, the time up to which its posts are known to be delivered.
        self._done_until: dict[TopicPartition, float] = {}
        self._assigned_at = time()
        self._committing = asyncio.Lock()
        self._assigned = False
        self._closing = False
        self._lag = 0

    async def start(self) -> None:
        await self._consumer.start()

    def subscribe(self, topics: Iterable[str]) -> None:
        self._consumer.subscribe(list(topics), listener=self)

    async def read(self) -> Batch:
        """Waits for room, then for a record, and behind another batch up to `batch_wait` for more."""
        await self._until_in_flight(BATCHES_IN_FLIGHT - 1)
        records: list[ConsumerRecord] = []
        while not records:
            await self._fill()
            size = 0
            while self._fetched and len(records) < self._settings.batch_size and size < BATCH_BYTES:
                records.append(self._fetched.popleft())
                size += _size(records[-1])
        self._in_flight.append(Batch(records))
        return self._in_flight[-1]

    def ack(self, batch: Batch) -> None:
        """Lets the batch be committed, once every batch before it is acked too."""
        batch.acked = True
        while self._in_flight and self._in_flight[0].acked:
            done = self._in_flight.popleft()
            for where, last in {(record.topic, record.partition): record for record in done.records}.items():
                partition = TopicPartition(*where)
                self._done[partition] = last.offset + 1
                self._reach(partition, last.timestamp / 1000 if last.timestamp > 0 else time())
            self._metrics.batch_seconds.observe(monotonic() - done.read_at)
            self._health.progressed()
        self._acked.set()

    async def commit(self) -> None:
        """Waits for as long as the broker is away."""
        async with self._committing:
            offsets = dict(self._done.items() - self._committed.items())
            if not offsets:
                return
            try:
                await self._consumer.commit(offsets)
            except errors.CommitFailedError:
                log.warning("the group moved on before a commit, so some posts will be labelled twice")
            else:
                self._committed.update(offsets)

    async def close(self) -> None:
        """Commits what is acked and leaves the group. Call `drain` first, to leave no duplicates."""
        self._closing = True
        self._acked.set()
        await self.commit()
        await self._consumer.stop()

    async def drain(self) -> None:
        """Waits until each batch that was read has been acked."""
        await self._until_in_flight(0)

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._assigned = False
        # These are read again: each new assignment starts from the committed offsets.
        self._fetched.clear()
        await self.drain()
        try:
            await self.commit()
        finally:
            self._done.clear()
            self._committed.clear()
            self._done_until.clear()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._assigned = True
        self._assigned_at = time()
        self._health.reached_kafka()
        self._health.progressed()
        self._metrics.rebalances.inc()
        self._metrics.partitions.set(len(assigned))
        log.info("assigned", partitions=[f"{topic}:{number}" for topic, number in sorted(assigned)])

    async def watch(self) -> None:
        """One look at the lag. It asks the broker, so that a consumer that stopped fetching is seen too."""
        with suppress(TimeoutError, errors.KafkaTimeoutError):
            async with asyncio.timeout(5):
                if self._assigned:
                    await self._measure_lag()
        if self._assigned and not self._lag and not self._in_flight:
            self._health.progressed()

    async def _measure_lag(self) -> None:
        asked_at = time()
        ends = await self._consumer.end_offsets(list(self._consumer.assignment()))
        lags = {}
        for partition, end in ends.items():
            done = self._done.get(partition) or await self._consumer.committed(partition) or 0
            lags[partition] = max(0, end - done)
            if not lags[partition]:
                self._reach(partition, asked_at)
        slowest = min((self._done_until.get(each, self._assigned_at) for each in lags), default=asked_at)
        self._metrics.lag_seconds.set(max(0, asked_at - slowest))
        self._lag = sum(lags.values())
        self._metrics.lag.clear()
        for (topic, number), lag in lags.items():
            self._metrics.lag.labels(topic, number).set(lag)
        self._health.reached_kafka()

    def _reach(self, partition: TopicPartition, when: float) -> None:
        """Never back, nor into the future: a record's timestamp is whatever its producer says."""
        self._done_until[partition] = max(self._done_until.get(partition, 0), min(when, time()))

    async def _until_in_flight(self, most: int) -> None:
        while len(self._in_flight) > most and not self._closing:
            self._acked.clear()
            await self._acked.wait()

    async def _fill(self) -> None:
        while not self._fetched:
            if not await self._poll(IDLE_SECONDS):
                await self._pass_gaps()
        deadline = monotonic() + (self._settings.batch_wait if self._in_flight else 0)
        size = sum(map(_size, self._fetched))
        while len(self._fetched) < self._settings.batch_size and size < BATCH_BYTES:
            records = await self._poll(max(0, deadline - monotonic()))
            if not records:
                break
            size += sum(map(_size, records))

    async def _poll(self, seconds: float) -> list[ConsumerRecord]:
        try:
            fetched = await self._consumer.getmany(timeout_ms=seconds * 1000, max_records=RECORDS_A_POLL)
        except errors.NoOffsetForPartitionError as error:
            await self._rewind(error.args[0], None)
        except errors.OffsetOutOfRangeError as error:
            await self._rewind(*error.args[0].popitem())
        else:
            records = [record for records in fetched.values() for record in records]
            self._fetched += records
            return records
        return []

    async def _rewind(self, partition: TopicPartition, wanted: int | None) -> None:
        """Goes to the oldest record, since the group has no offset there or the `wanted` one is gone."""
        oldest = (await self._consumer.beginning_offsets([partition]))[partition]
        if not self._assigned or partition not in self._consumer.assignment():
            return
        self._consumer.seek(partition, oldest)
        if wanted is None:
            return
        where = {"topic": partition.topic, "partition": partition.partition, "offset": wanted}
        if wanted < oldest:
            log.error("records were deleted before they were read", **where, count=oldest - wanted)
            self._metrics.deleted_unread.inc(oldest - wanted)
        else:
            log.error("the partition ends before the group's offset; reading it from the start", **where)

    async def _pass_gaps(self) -> None:
        """Moves past aborted records and transaction markers at a partition's end, which no batch holds."""
        if not self._assigned or self._in_flight:
            return
        for partition in self._consumer.assignment():
            # Until a partition's first fetch there is no position, and asking would wait for one.
            if self._consumer.highwater(partition) is not None:
                self._done[partition] = await self._consumer.position(partition)


def _size(record: ConsumerRecord) -> int:
    return len(record.value or b"")

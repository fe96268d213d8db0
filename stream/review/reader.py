"""Reads a whole topic outside any group, from the offsets in the queue's own file."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import structlog
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition, errors

from stream import kafka
from stream.review.store import ReviewStore
from stream.settings import Settings
from stream.source import RECORDS_A_POLL, new_consumer

log = structlog.get_logger()


class Reader:
    def __init__(self, consumer: AIOKafkaConsumer, store: ReviewStore, identity: str) -> None:
        self._consumer = consumer
        self._store = store
        self._identity = identity

    async def read(self, take: Callable[[ConsumerRecord], None]) -> int:
        """Waits briefly for some records. What `take` stores is kept together with their offsets.

        Returns how many records it found to have been deleted unread.
        """
        try:
            fetched = await self._consumer.getmany(timeout_ms=500, max_records=RECORDS_A_POLL)
        except errors.NoOffsetForPartitionError as error:
            return await self._place(error.args[0], None)
        except errors.OffsetOutOfRangeError as error:
            return await self._place(*error.args[0].popitem())
        for partition, records in fetched.items():
            with self._store.transaction():
                for record in records:
                    take(record)
                self.keep({partition: records[-1].offset + 1})
        if not fetched:
            await self._pass_gaps()
        return 0

    async def fetch(self, partition: TopicPartition, offset: int) -> ConsumerRecord:
        """The first record from `offset` on. For a reader on which `read` is never called."""
        self._consumer.seek(partition, offset)
        async with asyncio.timeout(5):
            return await self._consumer.getone(partition)

    async def unread(self) -> dict[TopicPartition, range]:
        """The offsets that Kafka holds past ours. Asks the broker."""
        partitions = list(self._consumer.assignment())
        oldest = await self._consumer.beginning_offsets(partitions)
        ends = await self._consumer.end_offsets(partitions)
        kept = self._store.offsets(self._identity)
        return {each: range(max(oldest[each], kept.get(each.partition, 0)), ends[each]) for each in ends}

    def has_read(self, offsets: dict[TopicPartition, range]) -> bool:
        kept = self._store.offsets(self._identity)
        return all(not some or kept.get(each.partition, 0) >= some.stop for each, some in offsets.items())

    def keep(self, offsets: dict[TopicPartition, int]) -> None:
        self._store.keep_offsets(self._identity, {each.partition: at for each, at in offsets.items()})

    async def _pass_gaps(self) -> None:
        """Moves past transaction markers at a partition's end, which no read gives."""
        kept = self._store.offsets(self._identity)
        # Until a partition's first fetch there is no position, and asking would wait for one.
        fetched = [each for each in self._consumer.assignment() if self._consumer.highwater(each) is not None]
        positions = {each: await self._consumer.position(each) for each in fetched}
        self.keep({each: at for each, at in positions.items() if at != kept.get(each.partition)})

    async def _place(self, partition: TopicPartition, missing: int | None) -> int:
        """Goes to our offset or, if there is none or Kafka is `missing` it, to the oldest record."""
        kept = self._store.offsets(self._identity).get(partition.partition)
        if missing is None and kept is not None:
            self._consumer.seek(partition, kept)
            return 0
        oldest: int = (await self._consumer.beginning_offsets([partition]))[partition]
        self._consumer.seek(partition, oldest)
        self.keep({partition: oldest})
        lost = 0 if missing is None else max(0, oldest - missing)
        if lost:
            log.error("records were deleted before they were read", **partition._asdict(), count=lost)
        return lost


def identify(settings: Settings, topics: list[str]) -> dict[str, str]:
    """For each topic, a name that one made again under the same name does not share. Blocks."""
    with kafka.admin(settings) as admin:
        return {
            each["name"]: f"{each['name']} {each.get('topic_id')}" for each in admin.describe_topics(topics)
        }


@asynccontextmanager
async def open_reader(
    settings: Settings, store: ReviewStore, identities: dict[str, str], topic: str
) -> AsyncIterator[Reader]:
    consumer = new_consumer(settings, None, auto_offset_reset="none", metadata_max_age_ms=30_000)
    # With no group this assigns every partition, those added later too.
    consumer.subscribe([topic])
    async with consumer:
        yield Reader(consumer, store, identities[topic])

"""The output side: sends records in order, and returns only when the broker has them all."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2

from models.errors import ModstreamError
from stream.kafka import client_options
from stream.outputs import Output
from stream.settings import Settings


class Sink:
    def __init__(self, producer: AIOKafkaProducer) -> None:
        self._producer = producer

    async def deliver(self, outputs: Iterable[Output]) -> None:
        """Waits for as long as the broker is away, and raises ModstreamError if it refuses a write.

        Calls must not overlap, and none may follow a failure: either would let a key's records change order.
        """
        by_topic = defaultdict(list)
        for output in outputs:
            by_topic[output.topic].append(output)
        await asyncio.gather(*(self._to_topic(topic, some) for topic, some in by_topic.items()))

    async def _to_topic(self, topic: str, outputs: list[Output]) -> None:
        try:
            count = len(await self._producer.partitions_for(topic))
            by_partition = defaultdict(list)
            for output in outputs:
                # A key goes where Kafka's Java producer would put it.
                number = output.source_partition if output.key is None else murmur2(output.key) & 0x7FFFFFFF
                by_partition[number % count].append(output)
            await asyncio.gather(*(self._to_partition(topic, *each) for each in by_partition.items()))
        except KafkaError as error:
            raise ModstreamError(f"cannot write to the topic {topic}: {type(error).__name__}") from None

    async def _to_partition(self, topic: str, partition: int, outputs: list[Output]) -> None:
        batch = self._producer.create_batch()
        for _, key, value, headers, _ in outputs:
            while batch.append(timestamp=None, key=key, value=value, headers=headers) is None:
                await (await self._producer.send_batch(batch, topic, partition=partition))
                batch = self._producer.create_batch()
        await (await self._producer.send_batch(batch, topic, partition=partition))


@asynccontextmanager
async def open_sink(settings: Settings, max_bytes: int) -> AsyncIterator[Sink]:
    async with AIOKafkaProducer(
        **client_options(settings),
        client_id="modstream",
        # Implies acks=all. A retry after a lost answer is then neither a duplicate nor out of order.
        enable_idempotence=True,
        # The broker's limit on a message applies to a whole batch.
        max_batch_size=max_bytes,
        metadata_max_age_ms=30_000,
    ) as producer:
        yield Sink(producer)

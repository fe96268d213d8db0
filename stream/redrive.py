"""Puts dead letters through the pipeline again, without writing to the input topics."""

import asyncio
from dataclasses import dataclass, replace

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from stream import kafka, logs, startup
from stream.following import released_labeller
from stream.lifetime import Lifetime
from stream.metrics import Metrics
from stream.outputs import read_dead_letter
from stream.settings import Settings
from stream.sink import Sink, open_sink
from stream.source import RECORDS_A_POLL, new_consumer
from stream.topics import describe_topics
from stream.worker import Pipeline


@dataclass
class Redriven:
    labelled: int = 0
    # Written to the dead topic again, with their new reason, for a later try.
    still_dead: int = 0
    # Left out by the filter, or not from one of the input topics.
    skipped: int = 0


def redrive(settings: Settings) -> Redriven:
    """Takes each dead letter that is there at the start and that no earlier call took.

    Its place is kept as the offsets of the group `GROUP.redrive`. For a process's main thread only.
    """
    logs.configure()
    kafka.preflight(settings, startup.output_topics(settings))
    count = next(topic.partitions for topic in describe_topics(settings) if topic.name == settings.dead_topic)
    max_bytes = startup.message_limit(settings)
    pipeline = Pipeline(settings, max_bytes, released_labeller(settings), Metrics())
    lifetime = Lifetime(settings.shutdown_timeout)
    result = Redriven()

    async def carry(letters: list[ConsumerRecord], sink: Sink) -> None:
        records = [
            record for record in map(_original, letters) if record and record.topic in settings.input_topics
        ]
        outputs = await asyncio.to_thread(pipeline.process, records)
        await sink.deliver(outputs)
        labelled = sum(output.topic == settings.labelled_topic for output in outputs)
        dead = sum(output.topic == settings.dead_topic for output in outputs)
        result.labelled += labelled
        result.still_dead += dead
        result.skipped += len(letters) - labelled - dead

    async def main() -> None:
        consumer = new_consumer(settings, f"{settings.group}.redrive", auto_offset_reset="earliest")
        partitions = [TopicPartition(settings.dead_topic, number) for number in range(count)]
        consumer.assign(partitions)
        async with consumer, open_sink(settings, max_bytes) as sink:
            for partition, end in (await consumer.end_offsets(partitions)).items():
                while not lifetime.stopping.is_set() and await consumer.position(partition) < end:
                    if letters := await _read(consumer, partition, end):
                        await carry(letters, sink)
                        await consumer.commit({partition: letters[-1].offset + 1})

    lifetime.run(main)
    return result


async def _read(consumer: AIOKafkaConsumer, partition: TopicPartition, end: int) -> list[ConsumerRecord]:
    fetched = await consumer.getmany(partition, timeout_ms=500, max_records=RECORDS_A_POLL)
    return [letter for letter in fetched.get(partition, []) if letter.offset < end]


def _original(letter: ConsumerRecord) -> ConsumerRecord | None:
    found = read_dead_letter(letter.headers)
    return replace(letter, **found[1]) if found else None

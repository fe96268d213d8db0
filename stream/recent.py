"""Reads the end of topics from outside any group, so that nothing is committed and no worker is disturbed."""

import time
from collections.abc import Iterator, Mapping, Sequence

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaTimeoutError

from stream import kafka
from stream.settings import KafkaSettings

STALL_SECONDS = 30

Offsets = dict[TopicPartition, int]


def sample(settings: KafkaSettings, topics: Sequence[str], count: int) -> list[ConsumerRecord]:
    """At most `count` records, taken evenly from the ends of all partitions."""
    kafka.preflight(settings, topics)
    with kafka.consumer(settings) as consumer:
        first, ends = assign(consumer, topics)
        shares = share_out(count, {each: ends[each] - first[each] for each in ends})
        starts = {each: ends[each] - shares[each] for each in ends}
        return [record for batch in between(consumer, starts, ends) for record in batch]


def tail(
    settings: KafkaSettings, topic: str, last: int | None, follow: bool
) -> Iterator[list[ConsumerRecord]]:
    """Batches of records: the `last` newest (None: all), and then with `follow` each new one, for ever.

    While it follows, a batch may be empty.
    """
    kafka.preflight(settings, [topic])
    with kafka.consumer(settings) as consumer:
        first, ends = assign(consumer, [topic])
        if last is None:
            yield from between(consumer, first, ends)
        else:
            starts = {each: max(first[each], ends[each] - last) for each in ends}
            records = [record for batch in between(consumer, starts, ends) for record in batch]
            yield sorted(records, key=lambda record: record.timestamp)[-last:]
        for partition, offset in ends.items():
            consumer.seek(partition, offset)
        consumer.resume(*ends)
        while follow:
            yield _poll(consumer)


def share_out(count: int, sizes: Mapping[TopicPartition, int]) -> Offsets:
    """Equal shares of `count`, except that what a short partition cannot give falls to the longer ones."""
    shares: Offsets = {}
    for partition in sorted(sizes, key=sizes.__getitem__):
        shares[partition] = min(sizes[partition], count // (len(sizes) - len(shares)))
        count -= shares[partition]
    return shares


def assign(consumer: KafkaConsumer, topics: Sequence[str]) -> tuple[Offsets, Offsets]:
    """Takes every partition, and returns where each begins and ends."""
    partitions = [
        TopicPartition(topic, each) for topic in topics for each in consumer.partitions_for_topic(topic)
    ]
    consumer.assign(partitions)
    return consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)


def between(consumer: KafkaConsumer, starts: Offsets, ends: Offsets) -> Iterator[list[ConsumerRecord]]:
    """Goes by position and not by the records seen, because the last offsets may hold none."""
    for partition, offset in starts.items():
        consumer.seek(partition, offset)
    left, moved = None, time.monotonic()
    while True:
        behind = {each: max(0, end - consumer.position(each)) for each, end in ends.items()}
        consumer.pause(*(each for each in ends if not behind[each]))
        if not any(behind.values()):
            return
        if behind != left:
            left, moved = behind, time.monotonic()
        elif time.monotonic() - moved > STALL_SECONDS:
            raise KafkaTimeoutError
        yield [
            each for each in _poll(consumer) if each.offset < ends[TopicPartition(each.topic, each.partition)]
        ]


def _poll(consumer: KafkaConsumer) -> list[ConsumerRecord]:
    return [record for records in consumer.poll(timeout_ms=500).values() for record in records]

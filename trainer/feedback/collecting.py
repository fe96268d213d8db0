"""From the feedback topic into the store. An offset is committed only once its record is safe."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import orjson
import structlog
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.structs import OffsetAndMetadata

from stream import kafka, recent, startup
from stream.feedback import Erasure, read_record
from stream.outputs import Router
from stream.parse import Unreadable
from stream.settings import Settings
from trainer.feedback.metrics import TrainerMetrics
from trainer.feedback.store import Entry, FeedbackStore

log = structlog.get_logger()

_READERS = "feedback/readers"


class Collector:
    """It takes every partition and is no member of its group, so a long round cannot cost it its place."""

    def __init__(
        self,
        settings: Settings,
        store: FeedbackStore,
        metrics: TrainerMetrics,
        consumer: KafkaConsumer,
        producer: KafkaProducer,
    ) -> None:
        self._topic = settings.feedback_topic
        self._store = store
        self._metrics = metrics
        self._consumer = consumer
        self._producer = producer
        self._router = Router(settings, startup.message_limit(settings))
        if f"{self._topic}.json" not in store.files.names(_READERS):
            # Whatever the group has committed went to another store.
            self._commit(recent.assign(consumer, [self._topic])[0])
            store.files.write(f"{_READERS}/{self._topic}.json", orjson.dumps({"schema_version": 1}))

    def catch_up(self) -> None:
        """Stores all that is on the topic now."""
        first, ends = recent.assign(self._consumer, [self._topic])
        starts = {partition: self._start(partition, first[partition], ends[partition]) for partition in ends}
        if starts != ends:
            self._consumer.resume(*ends)
            for records in recent.between(self._consumer, starts, ends):
                self._keep(records)
                self._commit({TopicPartition(r.topic, r.partition): r.offset + 1 for r in records})
            # The last offsets may hold no record.
            self._commit(ends)

    def _start(self, partition: TopicPartition, first: int, end: int) -> int:
        committed: int | None = self._consumer.committed(partition)
        if committed is not None and committed < first:
            log.error("feedback was deleted unread", partition=partition.partition, offsets=first - committed)
            self._metrics.deleted_unread.inc(first - committed)
            self._commit({partition: first})
        return committed if committed is not None and first <= committed <= end else first

    def _keep(self, records: Sequence[ConsumerRecord]) -> None:
        entries, erasures, letters = [], [], []
        for record in records:
            if record.value is None:
                continue
            try:
                found = read_record(record.value)
            except Unreadable as error:
                letters.append(self._router.dead(record, f"feedback: {error.reason}"))
                continue
            if isinstance(found, Erasure):
                erasures.append(found)
            else:
                entries.append(Entry.of(found, record.timestamp / 1000, record.offset))
        stored = self._store.add(entries)
        for erasure in erasures:
            self._store.erase(erasure)
        sent = [
            self._producer.send(each.topic, each.value, each.key, [(n, v or b"") for n, v in each.headers])
            for each in letters
        ]
        for future in sent:
            future.get()
        for outcome, count in (
            ("stored", stored),
            ("ignored", len(entries) - stored),
            ("dead", len(letters)),
        ):
            self._metrics.feedback.labels(outcome).inc(count)

    def _commit(self, offsets: recent.Offsets) -> None:
        if offsets:
            self._consumer.commit({each: OffsetAndMetadata(at, "", -1) for each, at in offsets.items()})


@contextmanager
def collector(settings: Settings, store: FeedbackStore, metrics: TrainerMetrics) -> Iterator[Collector]:
    """Its failures, within the block too, become ModstreamError."""
    with (
        kafka.consumer(settings, group_id=f"{settings.group}.trainer", max_poll_records=5000) as consumer,
        kafka.producer(settings, delivery_timeout_ms=40_000) as producer,
    ):
        yield Collector(settings, store, metrics, consumer, producer)

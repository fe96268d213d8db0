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
from stream.store import Missing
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
        self._file = f"{_READERS}/{self._topic}.json"
        self._ends: recent.Offsets = {}

    def catch_up(self) -> bool:
        """Stores all that is on the topic now. Returns False if that is as it was at the last call."""
        first, ends = recent.assign(self._consumer, [self._topic])
        if ends == self._ends:
            return False
        reached = self._stored_offsets()
        for partition, end in ends.items():
            if (lost := first[partition] - reached.get(partition, end)) > 0:
                log.error("feedback was deleted unread", partition=partition.partition, offsets=lost)
                self._metrics.deleted_unread.inc(lost)
            if not first[partition] <= reached.get(partition, -1) <= end:
                reached[partition] = first[partition]
        self._consumer.resume(*ends)
        for records in recent.between(self._consumer, dict(reached), ends):
            if records:
                self._keep(records)
                reached |= {TopicPartition(each.topic, each.partition): each.offset + 1 for each in records}
                self._commit({partition: reached[partition] for partition in ends})
        # The last offsets may hold no record.
        self._commit(ends)
        self._ends = ends
        return True

    def _stored_offsets(self) -> recent.Offsets:
        try:
            offsets = orjson.loads(self._store.files.read(self._file))["offsets"]
            return {TopicPartition(self._topic, int(number)): int(at) for number, at in offsets.items()}
        except Missing, ValueError, LookupError, TypeError:
            return {}  # Reading the topic again does no harm.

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
        if erasures:
            self._store.erase(*erasures)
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
        """The store's copy counts, so a restored or second store skips nothing. The group's shows lag."""
        numbered = {str(each.partition): at for each, at in offsets.items()}
        self._store.files.write(self._file, orjson.dumps({"schema_version": 1, "offsets": numbered}))
        self._consumer.commit({each: OffsetAndMetadata(at, "", -1) for each, at in offsets.items()})


@contextmanager
def collector(settings: Settings, store: FeedbackStore, metrics: TrainerMetrics) -> Iterator[Collector]:
    """Its failures, within the block too, become ModstreamError."""
    with (
        kafka.consumer(settings, group_id=f"{settings.group}.trainer", max_poll_records=5000) as consumer,
        kafka.producer(settings, delivery_timeout_ms=40_000) as producer,
    ):
        yield Collector(settings, store, metrics, consumer, producer)

"""What is asked of the cluster once, before any record is read. All of it blocks."""

import itertools
import time
from contextlib import suppress

import structlog
from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import CommitFailedError, UnknownMemberIdError
from kafka.structs import OffsetAndMetadata

from stream import kafka
from stream.handshake import BrokerUnreachable
from stream.settings import Settings

log = structlog.get_logger()

# An event fits in this however much is cut from it.
_SMALLEST_LIMIT = 10_000


def output_topics(settings: Settings) -> list[str]:
    return [settings.labelled_topic, settings.flagged_topic, settings.dead_topic]


def wait_for_kafka(settings: Settings, topics: list[str] | None = None) -> None:
    """Raises ModstreamError at once for a refusal or a missing topic, and for silence after a while.

    `topics` are the worker's input and outputs by default.
    """
    deadline = time.monotonic() + settings.startup_timeout
    for attempt in itertools.count():
        try:
            kafka.preflight(settings, topics or [*settings.input_topics, *output_topics(settings)])
            break
        except BrokerUnreachable:
            if time.monotonic() >= deadline:
                raise
        if attempt == 0:
            log.warning("waiting for Kafka", at=settings.kafka_bootstrap, seconds=settings.startup_timeout)
        time.sleep(1)


def message_limit(settings: Settings) -> int:
    """`max_message_bytes`, or less where an output topic is known to take less."""
    # A broker that cannot be asked its version cannot be asked this.
    if settings.kafka_api_version:
        return settings.max_message_bytes
    with kafka.admin(settings) as admin:
        limits = _topic_limits(admin, output_topics(settings))
    return max(_SMALLEST_LIMIT, min([settings.max_message_bytes, *limits]))


def _topic_limits(admin: KafkaAdminClient, topics: list[str]) -> list[int]:
    """Leaves out the topics whose settings this user may not read."""
    name = "max.message.bytes"
    resources = [ConfigResource("topic", topic, {name: None}) for topic in topics]
    found = admin.describe_configs(resources, config_filter="all")["topic"]
    return [int(configs[name]["value"]) for configs in found.values() if name in configs]


def place_new_group(settings: Settings) -> None:
    """Commits `settings.start` for every partition, if the group has no offset on any input topic.

    So the start is chosen once: a restart skips nothing, and a partition added later is read whole.
    """
    with kafka.consumer(settings, group_id=settings.group) as consumer:
        partitions = [
            TopicPartition(topic, number)
            for topic in settings.input_topics
            for number in consumer.partitions_for_topic(topic)
        ]
        if any(consumer.committed(partition) is not None for partition in partitions):
            return
        if settings.start == "earliest":
            offsets = consumer.beginning_offsets(partitions)
        else:
            offsets = consumer.end_offsets(partitions)
        if not isinstance(settings.start, str):
            times = dict.fromkeys(partitions, max(0, int(settings.start.timestamp() * 1000)))
            offsets |= {each: at.offset for each, at in consumer.offsets_for_times(times).items() if at}
        # Refused if the group has a member by now, and that worker has placed it.
        with suppress(CommitFailedError, UnknownMemberIdError):
            consumer.commit({each: OffsetAndMetadata(offset, "", -1) for each, offset in offsets.items()})
            log.info("new group", group=settings.group, start=str(settings.start))

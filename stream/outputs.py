"""What is written for a record: its topics, key, headers and value, cut to fit the broker."""

from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from aiokafka import ConsumerRecord

from stream.events import FLAGGED, Event, Source, encode
from stream.settings import Settings

Headers = list[tuple[str, bytes | None]]

# W3C Trace Context, Zipkin, Jaeger, AWS X-Ray, Datadog and Sentry. Baggage is user data, and is left out.
TRACE_HEADERS = frozenset(
    {"traceparent", "tracestate", "b3", "uber-trace-id", "x-amzn-trace-id", "sentry-trace"}
    | {f"x-b3-{name}" for name in ("traceid", "spanid", "parentspanid", "sampled", "flags")}
    | {f"x-datadog-{name}" for name in ("trace-id", "parent-id", "sampling-priority")}
)
REASON, TOPIC, PARTITION, OFFSET = (
    f"modstream.{name}" for name in ("reason", "topic", "partition", "offset")
)
# Names a part that was cut to fit: `key`, `headers` or, for a dead letter, `value`. It may be repeated.
TRUNCATED = "modstream.truncated"
# Kafka's framing of a batch and a record, and the headers above.
_RESERVED_BYTES = 1500
_REASON_BYTES = 500


class Output(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes
    headers: Headers
    # Records without a key stay in order by this.
    source_partition: int


def source_of(record: ConsumerRecord) -> Source:
    return {"topic": record.topic, "partition": record.partition, "offset": record.offset}


def read_dead_letter(headers: Iterable[tuple[str, bytes | None]]) -> tuple[str, Source] | None:
    """A dead letter's reason and where its record was, or None if these are not a dead letter's headers."""
    found = {name: (value or b"").decode(errors="replace") for name, value in headers}
    try:
        partition, offset = int(found[PARTITION]), int(found[OFFSET])
        return found[REASON], {"topic": found[TOPIC], "partition": partition, "offset": offset}
    except KeyError, ValueError:
        return None


class Router:
    def __init__(self, settings: Settings, max_bytes: int) -> None:
        self._settings = settings
        self._room = max_bytes - _RESERVED_BYTES
        self._forwarded = TRACE_HEADERS | {TRUNCATED} | {name.lower() for name in settings.forward_headers}

    def labelled(self, record: ConsumerRecord, event: Event) -> list[Output]:
        key, headers, room = self._envelope(record)
        output = Output(self._settings.labelled_topic, key, encode(event, room), headers, record.partition)
        if event["decision"] in FLAGGED:
            return [output, output._replace(topic=self._settings.flagged_topic)]
        return [output]

    def dead(self, record: ConsumerRecord, reason: str) -> Output:
        key, headers, room = self._envelope(record)
        headers += [
            (REASON, reason.encode()[:_REASON_BYTES]),
            (TOPIC, record.topic.encode()),
            (PARTITION, b"%d" % record.partition),
            (OFFSET, b"%d" % record.offset),
        ]
        if len(record.value) > room:
            headers.append((TRUNCATED, b"value"))
        return Output(self._settings.dead_topic, key, record.value[:room], headers, record.partition)

    def _envelope(self, record: ConsumerRecord) -> tuple[bytes | None, Headers, int]:
        """The key and headers to pass on, and the bytes that they leave for the value."""
        key = record.key
        headers = [header for header in record.headers if header[0].lower() in self._forwarded]
        size = _size(headers) if headers else 0
        if size > self._room // 4:
            headers, size = [(TRUNCATED, b"headers")], 0
        if key and len(key) > self._room // 4:
            # Equal keys stay equal, and so in order.
            key = sha256(key).hexdigest().encode()
            headers.append((TRUNCATED, b"key"))
        return key, headers, self._room - size - len(key or b"")


def _size(headers: Headers) -> int:
    return sum(len(name.encode()) + len(value or b"") + 10 for name, value in headers)

"""Puts posts on an input topic, in a shape that the workers' field settings will read."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson
from kafka.errors import MessageSizeTooLargeError, RecordListTooLargeError
from kafka.producer.future import FutureRecordMetadata

from models.errors import ModstreamError
from stream import kafka
from stream.events import Post
from stream.parse import Parser, Unreadable
from stream.settings import FieldSettings, KafkaSettings

# The producer's own buffer has no bound.
MAX_IN_FLIGHT = 2000

Record = dict[str, Any]

_PATH = re.compile(r"\w+(?:[ .-]\w+)*")


class Shaper:
    """Makes records that read as the same post under each of `mappings`."""

    def __init__(self, mappings: Sequence[FieldSettings]) -> None:
        self._parsers = [(fields, Parser(fields)) for fields in mappings]

    def shape(self, post: Post, record: Record) -> Record:
        """`record`, with the post's fields added wherever a mapping misses them. Raises ModstreamError."""
        faulty = [fields for fields, parser in self._parsers if _fault(parser, record, post)]
        if not faulty:
            return record
        for fields in faulty:
            record = _put(_put(record, fields.id_field, post["id"]), fields.text_field, post["text"])
            if "author" in post:
                record = _put(record, fields.author_field, post["author"])
        for _, parser in self._parsers:
            if fault := _fault(parser, record, post):
                raise ModstreamError(
                    f"a worker would not read this post ({fault}): send JSON Lines as the platform writes it"
                )
        return record


def deliver(
    settings: KafkaSettings, topic: str, records: Iterable[tuple[str, Record]]
) -> Iterator[tuple[str, bool]]:
    """Sends each record under its post's id as the key, so that edits of a post stay in order.

    Gives each id once Kafka has answered, with False if the record was too large. Raises ModstreamError
    for any other failure; one raised by `records` comes after what was read before it has been sent.
    """
    kafka.preflight(settings, [topic])
    with kafka.producer(settings, linger_ms=5, delivery_timeout_ms=40_000) as producer:
        waiting: deque[tuple[str, FutureRecordMetadata | None]] = deque()
        damage = None
        try:
            for key, record in records:
                try:
                    waiting.append((key, producer.send(topic, orjson.dumps(record), key.encode())))
                except MessageSizeTooLargeError:
                    waiting.append((key, None))
                if len(waiting) > MAX_IN_FLIGHT:
                    yield _outcome(*waiting.popleft())
        except ModstreamError as error:
            damage = error
        yield from (_outcome(*each) for each in waiting)
        if damage:
            raise damage


def _outcome(key: str, future: FutureRecordMetadata | None) -> tuple[str, bool]:
    try:
        return key, bool(future and future.get())
    except MessageSizeTooLargeError, RecordListTooLargeError:
        return key, False


def _fault(parser: Parser, record: Record, post: Post) -> str | None:
    try:
        read = parser.post(record)
    except Unreadable as error:
        return error.reason
    if read is None:
        return "the filter leaves it out"
    if (read["id"], read["text"]) != (post["id"], post["text"]):
        return "the field settings find another id or text in it"
    return None


def _put(record: Record, expression: str, value: str) -> Record:
    """A copy with `value` at the last plain path in `expression`. For JMESPath that is only a guess."""
    paths = _PATH.findall(expression)
    if not paths:
        return record
    key, _, rest = paths[-1].partition(".")
    inner = record[key] if isinstance(record.get(key), dict) else {}
    return record | {key: _put(inner, rest, value) if rest else value}

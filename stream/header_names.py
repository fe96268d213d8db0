"""Lets aiokafka read a record whose header name is not UTF-8, which would otherwise block its partition.

Kafka's protocol forbids such a name, but brokers accept it. This relies on private parts of aiokafka.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

# A batch begins with an offset of 8 bytes, and then 4 that give the length of the rest.
_LENGTH_AT, _PREFIX_BYTES = 8, 12


def tolerate_bad_header_names() -> None:
    """From now on, in this process, such a name is read with U+FFFD in place of its bad bytes."""
    fetcher.MemoryRecords = _Fetch


class _Fetch:
    """What one fetch brought for a partition."""

    def __init__(self, data: bytes) -> None:
        self._records = MemoryRecords(data)
        self._rest = memoryview(data)
        self.has_next = self._records.has_next
        self.size_in_bytes = self._records.size_in_bytes

    def next_batch(self) -> _Batch:
        size = _PREFIX_BYTES + int.from_bytes(self._rest[_LENGTH_AT:_PREFIX_BYTES])
        data, self._rest = self._rest[:size], self._rest[size:]
        return _Batch(self._records.next_batch(), data)


class _Batch:
    def __init__(self, compiled: Any, data: memoryview) -> None:
        self._compiled = compiled
        self._data = data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._compiled, name)

    def __next__(self) -> Any:
        return next(self._compiled)

    def __iter__(self) -> Iterator[Any]:
        try:
            yield from self._compiled
        except UnicodeDecodeError:
            # Again from the top, with the slow reader. aiokafka skips the offsets that it already has.
            batch = _DefaultRecordBatchPy(self._data)
            batch._maybe_uncompress()
            batch._buffer = _Forgiving(batch._buffer)
            yield from batch


class _Forgiving(bytes):
    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _Forgiving(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)

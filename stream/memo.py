"""The latest verdicts, in this process: what stands in for Redis where there is none."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from hashlib import blake2b

import orjson

from models.verdict import Verdict

# About 15,000 tweets.
MEMO_BYTES = 10_000_000
ENTRY_BYTES = 200  # What a verdict takes besides its JSON.


class Memo:
    """Reads and writes as `Cache` does. When full, it forgets the verdicts that were used longest ago."""

    def __init__(self, most_bytes: int = MEMO_BYTES) -> None:
        # As JSON, which is a fifth of the size and which no event shares.
        self._bodies: OrderedDict[bytes, bytes] = OrderedDict()
        self._room = most_bytes

    def read(self, scorer: str, texts: Sequence[str]) -> dict[str, Verdict]:
        known = {}
        for text in texts:
            if body := self._bodies.get(key := digest(scorer, text)):
                self._bodies.move_to_end(key)
                known[text] = orjson.loads(body)
        return known

    def write(self, scorer: str, verdicts: Mapping[str, Verdict]) -> None:
        for text, verdict in verdicts.items():
            # A copy, because orjson leaves kilobytes of room behind what it returns.
            key, body = digest(scorer, text), bytes(memoryview(orjson.dumps(verdict)))
            self._room += _size(self._bodies.pop(key, None)) - _size(body)
            self._bodies[key] = body
        while self._room < 0:
            self._room += _size(self._bodies.popitem(last=False)[1])


def _size(body: bytes | None) -> int:
    return ENTRY_BYTES + len(body) if body else 0


def digest(scorer: str, text: str) -> bytes:
    return blake2b(f"{scorer}\n{text}".encode(), digest_size=16).digest()

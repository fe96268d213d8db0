"""What a worker would make of some records: their fields, the dead letters and the decisions."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from stream.events import Post
from stream.parse import Parser, Unreadable, decode
from stream.settings import FieldSettings

MAX_DEPTH = 6
_KINDS = {str: "string", int: "number", float: "number", bool: "boolean", list: "list", dict: "object"}


@dataclass
class FieldUse:
    # How many records have the field, by the kind of its value.
    kinds: Counter[str] = field(default_factory=Counter)
    spaces: int = 0


@dataclass
class Survey:
    records: int = 0
    tombstones: int = 0
    filtered: int = 0
    dead: Counter[str] = field(default_factory=Counter)
    posts: list[Post] = field(default_factory=list)
    # By the expression that finds each.
    fields: defaultdict[str, FieldUse] = field(default_factory=lambda: defaultdict(FieldUse))

    def likely_text(self) -> str | None:
        """The field with the most words."""
        wordy = [path for path, use in self.fields.items() if use.spaces]
        return max(wordy, key=lambda path: self.fields[path].spaces, default=None)

    def likely_id(self) -> str | None:
        """The least nested field that is named like an id, and not like a person's."""
        named = [
            path
            for path in self.fields
            if path.lower().endswith("id") and not any(word in path.lower() for word in ("user", "author"))
        ]
        return min(named, key=lambda path: (path.count("."), len(path)), default=None)


def survey(values: Iterable[bytes | None], settings: FieldSettings) -> Survey:
    parser, found = Parser(settings), Survey()
    for value in values:
        found.records += 1
        if value is None:
            found.tombstones += 1
            continue
        try:
            record = decode(value)
            for path, leaf in _leaves(record):
                found.fields[path].kinds[_KINDS[type(leaf)]] += 1
                found.fields[path].spaces += leaf.count(" ") if isinstance(leaf, str) else 0
            post = parser.post(record)
        except Unreadable as error:
            # Without the position, the same fault in different records counts as one.
            found.dead[error.reason.split(" at character ")[0].split(" at byte ")[0]] += 1
            continue
        if post:
            found.posts.append(post)
        else:
            found.filtered += 1
    return found


def _leaves(record: dict[str, Any], parents: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        path = (*parents, key if key.isidentifier() else json.dumps(key))
        if isinstance(value, dict) and len(path) < MAX_DEPTH:
            yield from _leaves(value, path)
        elif value is not None:
            yield ".".join(path), value

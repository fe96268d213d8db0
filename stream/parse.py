"""From a record's bytes to a post."""

import json
import math
import re
from typing import Any

import orjson

from stream.events import Post
from stream.fields import Getter, getter
from stream.settings import FieldSettings

_SURROGATE = re.compile("[\ud800-\udfff]")
_KINDS = {bool: "true or false", int: "a number", float: "a number", list: "a list", dict: "an object"}


class Unreadable(Exception):
    """A record that is not a post. `reason` holds nothing of the record."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Parser:
    def __init__(self, settings: FieldSettings) -> None:
        self._settings = settings
        self._id = getter(settings.id_field)
        self._text = getter(settings.text_field)
        self._author = getter(settings.author_field)
        self._filter = getter(settings.filter) if settings.filter else None
        self._extra = {name: getter(name) for name in settings.extra_fields}

    def parse(self, value: bytes | None) -> Post | None:
        """None for a tombstone or a record that the filter leaves out. Raises only Unreadable."""
        return None if value is None else self.post(decode(value))

    def post(self, record: dict[str, Any], default_id: str | None = None) -> Post | None:
        """As `parse`, for a record that is already decoded. `default_id` stands in for a missing id."""
        try:
            if self._filter and not _is_true(self._filter(record)):
                return None
            identifier, text, author = self._id(record), self._text(record), self._author(record)
            extra = _pick(self._extra, record) if self._extra else None
        except ValueError, TypeError, ArithmeticError, RecursionError:
            # JMESPath's own message would quote the record.
            raise Unreadable("a field's expression does not fit the types in this record") from None
        if type(text) is not str:
            text = self._join(text)
        if type(identifier) is not str or not identifier:
            identifier = self._name(identifier, default_id)
        post: Post = {"id": identifier, "text": text}
        # An odd author is no reason to leave a post unread.
        if type(author) is str:
            post["author"] = author
        elif type(author) is int:
            post["author"] = str(author)
        if extra:
            post["extra"] = extra
        return post

    def _join(self, texts: Any) -> str:
        field = self._settings.text_field
        parts = [part for part in (texts if type(texts) is list else [texts]) if part is not None]
        if not parts:
            raise Unreadable(f"no text at {field!r}")
        for part in parts:
            if type(part) is not str:
                raise Unreadable(f"the text at {field!r} is {_KINDS[type(part)]}, not a string")
        return "\n".join(parts)

    def _name(self, identifier: Any, default: str | None) -> str:
        field = self._settings.id_field
        if type(identifier) is int:
            return str(identifier)
        if type(identifier) is float:
            if abs(identifier) < 2**53:
                return str(identifier).removesuffix(".0")
            raise Unreadable(f"the id at {field!r} is too large a number to be exact: send it as a string")
        if identifier is not None and identifier != "":
            raise Unreadable(f"the id at {field!r} is {_KINDS[type(identifier)]}, not a string or a number")
        if default is None:
            raise Unreadable(f"no id at {field!r}")
        return default


def decode(value: bytes | str) -> dict[str, Any]:
    """The JSON object in `value`. Raises Unreadable."""
    record = decode_any(value)
    if type(record) is not dict:
        raise Unreadable("not a JSON object")
    return record


def decode_any(value: bytes | str) -> Any:
    """The JSON value in `value`. Raises Unreadable."""
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError:
        return _decode_loosely(value)


def _decode_loosely(value: bytes | str) -> Any:
    """Takes what platforms send and orjson refuses: half an emoji, a raw NUL, a byte-order mark, NaN."""
    try:
        text = value if isinstance(value, str) else value.decode("utf-8-sig")
        record = json.loads(text, strict=False, parse_constant=_finite, parse_float=_finite)
        return orjson.loads(whole_characters(json.dumps(record, ensure_ascii=False)))
    except UnicodeDecodeError as error:
        raise Unreadable(f"not UTF-8 at byte {error.start}") from None
    except json.JSONDecodeError as error:
        raise Unreadable(f"not valid JSON at character {error.pos}") from None
    except RecursionError:
        raise Unreadable("nested too deeply") from None
    except ValueError:
        raise Unreadable("a number is too long") from None


def _finite(number: str) -> float | None:
    return float(number) if math.isfinite(float(number)) else None


def whole_characters(text: str) -> str:
    """Replaces each half of an emoji with one character, so that offsets still fit the sender's copy."""
    return _SURROGATE.sub("\ufffd", text)


def _is_true(value: Any) -> bool:
    """Truth as JMESPath has it, where 0 is true."""
    return bool(value) or type(value) in (int, float)


def _pick(getters: dict[str, Getter], record: dict[str, Any]) -> dict[str, Any]:
    extra = {name: value for name, get in getters.items() if (value := get(record)) is not None}
    try:
        # orjson reads deeper than it writes, and the event must be writable.
        orjson.dumps({"post": {"extra": extra}})
    except orjson.JSONEncodeError:
        raise Unreadable("nested too deeply") from None
    return extra

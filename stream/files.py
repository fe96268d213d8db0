"""Streams posts from a file, in the forms in which people save them."""

import gzip
import io
import os
import re
import select
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

from models.errors import ModstreamError
from stream.delimited import HEADER_LINES, find_header, read_rows
from stream.events import Post
from stream.parse import Parser, Unreadable, decode
from stream.settings import FieldSettings

Format = Literal["jsonl", "csv", "tsv", "text"]

BATCH_POSTS = 2000
BATCH_CHARACTERS = 1_000_000

_FORMATS: dict[str, Format] = {
    "": "jsonl",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".txt": "text",
}
# What `surrogateescape` leaves for a byte that is not in the encoding.
_UNDECODED = re.compile("[\udc80-\udcff]")
_JSON_ARRAY = re.compile(r"\s*\[\s*(\{|$)")

# A record's first line number, its text, and its fields or what is wrong with it.
_Record = tuple[int, str, dict[str, Any] | str]


@dataclass(frozen=True)
class Layout:
    """What to use in place of what the file's name and header suggest."""

    format: Format | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class BadRow:
    """`reason` holds nothing of the row."""

    line: int
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}"


class PostFile:
    """Iterate over it once, inside `with`. The path `-` is standard input.

    Posts with no id are numbered. Raises ModstreamError when the file as a whole cannot be read.
    """

    def __init__(self, path: Path, settings: FieldSettings, layout: Layout | None = None) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self._settings = settings
        self._layout = layout or Layout()
        self._zipped = path.suffix.lower() == ".gz"
        suffix = (path.with_suffix("") if self._zipped else path).suffix.lower()
        format = self._layout.format or _FORMATS.get(suffix)
        if format is None:
            raise ModstreamError(
                f"cannot tell what {path} holds: give --input-format jsonl, csv, tsv or text"
            )
        self.format: Format = format
        try:
            self._bytes: BinaryIO = sys.stdin.buffer if str(path) == "-" else path.open("rb")
        except OSError as error:
            raise ModstreamError(f"cannot read {path}: {error.strerror}") from None
        # None for a pipe.
        self.size = os.fstat(self._bytes.fileno()).st_size if self._bytes.seekable() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bytes.close()

    def position(self) -> int:
        """How much of `size` has been read."""
        return self._bytes.tell() if self.size else 0

    def batches(self, posts: Iterable[Post]) -> Iterator[list[Post]]:
        """This file's `posts` in bounded batches. A pause in a pipe ends a batch, so that no post waits."""
        batch: list[Post] = []
        characters = 0
        try:
            for post in posts:
                batch.append(post)
                characters += len(post["text"])
                paused = self.size is None and not select.select([self._bytes], [], [], 0)[0]
                if paused or len(batch) >= BATCH_POSTS or characters >= BATCH_CHARACTERS:
                    yield batch
                    batch, characters = [], 0
        except ModstreamError:
            # What came before the damage in a file is still good.
            if batch:
                yield batch
            raise
        if batch:
            yield batch

    def __iter__(self) -> Iterator[Post | BadRow]:
        for row in self.records():
            yield row if isinstance(row, BadRow) else row[0]

    def records(self) -> Iterator[tuple[Post, dict[str, Any]] | BadRow]:
        """Each post together with all the fields of its row."""
        for row in self.numbered():
            yield row if isinstance(row, BadRow) else row[1:]

    def numbered(self) -> Iterator[tuple[int, Post, dict[str, Any]] | BadRow]:
        """As `records`, after the number of the row's first line."""
        parser = Parser(FieldSettings() if self.format == "text" else self._settings)
        needs_id = self.format == "jsonl" and "id_field" in self._settings.model_fields_set
        try:
            for count, (number, raw, record) in enumerate(self._read(), 1):
                if not raw.isascii() and _UNDECODED.search(raw):
                    yield BadRow(number, self._wrong_encoding())
                elif isinstance(record, str):
                    yield BadRow(number, record + _flag_for(record))
                else:
                    try:
                        if post := parser.post(record, None if needs_id else f"row-{count}"):
                            yield number, post, record
                    except Unreadable as error:
                        yield BadRow(number, error.reason + _flag_for(error.reason))
        except ModstreamError as error:
            raise ModstreamError(f"{self.name}: {error}") from None
        except UnicodeError:
            raise ModstreamError(f"{self.name}: {self._wrong_encoding()}") from None
        except gzip.BadGzipFile, EOFError, zlib.error:
            raise ModstreamError(f"{self.name}: it is not gzip, or is damaged or cut short") from None

    def _read(self) -> Iterator[_Record]:
        source: Any = gzip.GzipFile(fileobj=self._bytes) if self._zipped else self._bytes
        try:
            # Kept on self, because it closes the file when it goes.
            self._text = io.TextIOWrapper(source, self._layout.encoding, "surrogateescape", newline="")
        except LookupError:
            raise ModstreamError(f"there is no encoding {self._layout.encoding!r}") from None
        lines: Iterator[str] = (line.removeprefix("\ufeff") for line in self._text)
        if self.format == "jsonl":
            return _json_lines(lines)
        first = next(lines, "")
        if _UNDECODED.match(first):
            # A byte-order mark of another encoding: no line after it would be read rightly.
            raise ModstreamError(self._wrong_encoding())
        lines = chain([first], lines)
        if self.format == "text":
            return _plain_lines(lines if self._layout.format else _surely_plain(lines, self._settings))
        return read_rows(lines, self._settings, self._layout.delimiter)

    def _wrong_encoding(self) -> str:
        return f"not {self._layout.encoding}: give --encoding, such as cp1252 or utf-16"


def _json_lines(lines: Iterator[str]) -> Iterator[_Record]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            yield number, line, decode(line)
        except Unreadable as error:
            if number == 1 and _JSON_ARRAY.match(line):
                raise ModstreamError("it is one JSON array: make it JSON Lines with jq -c '.[]'") from None
            yield number, line, error.reason


def _plain_lines(lines: Iterator[str]) -> Iterator[_Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, line, {"text": line.rstrip("\r\n")}


def _surely_plain(lines: Iterator[str], settings: FieldSettings) -> Iterator[str]:
    """Spreadsheets save tables as `.txt` too, and each of their rows would pass for a post."""
    top = list(islice(lines, HEADER_LINES))
    header = find_header(top, settings)
    if header and (header.line == 1 or settings.id_field in header.names):
        raise ModstreamError(f"line {header.line} looks like a header: give --input-format csv or text")
    if top[0].startswith('{"'):
        raise ModstreamError("line 1 looks like JSON: give --input-format jsonl or text")
    return chain(top, lines)


def _flag_for(reason: str) -> str:
    flags = {
        "no text": "--text-field",
        "no id": "--id-field",
        "not valid JSON at character 0": "--input-format",
    }
    return next((f" (see {flag})" for start, flag in flags.items() if reason.startswith(start)), "")

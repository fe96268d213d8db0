"""Read the public sets from a data folder: one folder a set, one gzipped JSON Lines file a split."""

import gzip
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from models.errors import ModstreamError
from models.fold import fold

Row = dict[str, Any]

_NOT_CONTENT = re.compile(r"\[linebreak]|_x000d_|@\w+|https?://\S+|\b(?:url|http)\b|[\W_]+")


@dataclass(frozen=True)
class Corpus:
    folder: Path
    limit: int | None = None  # Rows read from each split.

    def rows(self, name: str, *splits: str) -> list[Row]:
        return [row for split in splits for row in self._read(self.folder / name / f"{split}.jsonl.gz")]

    def test_keys(self) -> set[str]:
        """The key of every row of every test split, whatever the limit."""
        whole = Corpus(self.folder)
        paths = self.folder.glob("*/test*.jsonl.gz")
        return {key(text_of(row)) for path in paths for row in whole._read(path)}

    def _read(self, path: Path) -> list[Row]:
        if not path.is_file():
            raise ModstreamError(f"{path} is missing; docs/training.md describes the data folder")
        with gzip.open(path) as lines:
            return [orjson.loads(line) for line in islice(lines, self.limit)]


def text_of(row: Row) -> str:
    return str(row["text"]) if "text" in row else " ".join(row["input"])


def key(text: str) -> str:
    """What is left of a text once case, handles, links and punctuation are gone."""
    return _NOT_CONTENT.sub("", fold(text).text.lower())

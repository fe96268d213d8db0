"""The verdicts that have been collected, as files that are written once and never changed.

feedback/verdicts/NAME.jsonl   some entries, one a line
feedback/erased/HASH.json      a post, author or moderator that is to stay forgotten

Reading merges whatever files there are, in any order, so several writers need no lock. A file is removed only
after what is to be kept of it has been written again.
"""

import time
import uuid
from collections.abc import Iterable
from functools import cached_property
from itertools import batched, chain
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from models.errors import ModstreamError
from stream.feedback import Erasure, Feedback, subject_hash
from stream.settings import Settings
from stream.store import Missing, Store

_VERDICTS, _ERASED = "feedback/verdicts", "feedback/erased"
_FULL = 2000  # Entries in a file that is not merged with others.
_MOST_SMALL_FILES = 30

Key = tuple[str, str, str]


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True)

    schema_version: Literal[1] = 1
    feedback: Feedback
    # When it was decided, in seconds since 1970, and its offset or line, which settles a tie.
    order: tuple[float, int]
    stored_at: float

    @classmethod
    def of(cls, feedback: Feedback, sent_at: float, place: int) -> Self:
        decided = feedback.decided_at.timestamp() if feedback.decided_at else sent_at
        undated = feedback.model_copy(update={"decided_at": None})
        return cls(feedback=undated, order=(decided, place), stored_at=time.time())

    @property
    def key(self) -> Key:
        return self.feedback.post_id, self.feedback.text, self.feedback.moderator

    @cached_property
    def subjects(self) -> set[str]:
        return subjects(self.feedback.post_id, self.feedback.author, self.feedback.moderator)


def subjects(post: str, author: str | None, moderator: str | None = None) -> set[str]:
    """The hashes by which something can be erased."""
    return {
        subject_hash("post", post),
        *([subject_hash("author", author)] if author else []),
        *([subject_hash("moderator", moderator)] if moderator else []),
    }


class FeedbackStore:
    """Holds everything in memory. Calls block, and raise only ModstreamError."""

    def __init__(self, files: Store) -> None:
        self.files = files
        self._contents: dict[str, list[Entry]] = {}
        self._latest: dict[Key, Entry] = {}
        self.erased: set[str] = set()

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        store = cls(Store(settings.feedback_store or settings.model_store))
        store.refresh()
        return store

    def entries(self) -> list[Entry]:
        """Each moderator's last word on each post, which may be a withdrawal."""
        return list(self._latest.values())

    def add(self, entries: Iterable[Entry]) -> int:
        """Returns, once they are safe, how many were news: not repeated, outdated or erased."""
        changed: dict[Key, Entry] = {}
        for entry in entries:
            old = changed.get(entry.key) or self._latest.get(entry.key)
            if self.erased.isdisjoint(entry.subjects) and (merged := _merge(old, entry)) != old:
                changed[entry.key] = merged
        news = sum(
            key not in self._latest or self._latest[key].feedback != entry.feedback
            for key, entry in changed.items()
        )
        if changed:
            self._write(list(changed.values()))
            self._merge_small_files()
            self.refresh()
        return news

    def erase(self, *erasures: Erasure) -> list[Entry]:
        """Returns the verdicts that went. An author's posts go whole, with verdicts that name no author."""
        self.refresh()
        before = self.entries()
        authors = {each.hash for each in erasures if each.erase == "author"}
        theirs = {
            entry.feedback.post_id
            for entry in chain(*self._contents.values())
            if authors and not authors.isdisjoint(entry.subjects)
        }
        for each in [*(Erasure.of("post", post) for post in theirs), *erasures]:
            if each.hash not in self.erased:
                self.files.write(f"{_ERASED}/{each.hash}.json", each.encode(), private=True)
        self.refresh()
        self.files.sweep()
        return [entry for entry in before if entry.key not in self._latest]

    def refresh(self) -> None:
        """Takes in what others wrote, and removes whatever is erased and still there.

        That finishes an erasure that was cut short, or that another writer had not yet seen.
        """
        try:
            while self._look():
                pass
        except BaseException:
            # What is in memory may be half made, so the next call reads everything.
            self._contents, self._latest, self.erased = {}, {}, set()
            raise

    def _look(self) -> bool:
        """Returns whether the files changed meanwhile."""
        names = {name for name in self.files.names(_VERDICTS) if name.endswith(".jsonl")}
        erased = {name.removesuffix(".json") for name in self.files.names(_ERASED)}
        try:
            fresh = {name: self._read(name) for name in names - self._contents.keys()}
        except Missing:
            return True  # Another writer has merged it into a new file.
        # Files that went with none in their place were not merged: the store was emptied or restored.
        is_anew = erased != self.erased or not (fresh or self._contents.keys() <= names)
        self._contents = {name: entries for name, entries in self._contents.items() if name in names} | fresh
        if is_anew:
            self._latest, self.erased = {}, erased
        return self._take_in(self._contents if is_anew else fresh)

    def _take_in(self, contents: dict[str, list[Entry]]) -> bool:
        """Returns whether any file had to be written again."""
        rewritten = False
        for name, entries in contents.items():
            kept = [entry for entry in entries if not self.erased or self.erased.isdisjoint(entry.subjects)]
            for entry in kept:
                self._latest[entry.key] = _merge(self._latest.get(entry.key), entry)
            if len(kept) < len(entries):
                self._replace([name], kept)
                rewritten = True
        return rewritten

    def _merge_small_files(self) -> None:
        small = [name for name, entries in self._contents.items() if len(entries) < _FULL]
        if len(small) >= _MOST_SMALL_FILES:
            self._replace(small, [entry for name in small for entry in self._contents[name]])

    def _replace(self, names: list[str], entries: list[Entry]) -> None:
        self._write(entries)
        for name in names:
            self.files.remove(f"{_VERDICTS}/{name}")

    def _write(self, entries: list[Entry]) -> None:
        for some in batched(entries, _FULL, strict=False):
            lines = [entry.model_dump_json(exclude_none=True) + "\n" for entry in some]
            self.files.write(f"{_VERDICTS}/{uuid.uuid4().hex}.jsonl", "".join(lines).encode(), private=True)

    def _read(self, name: str) -> list[Entry]:
        try:
            return list(map(Entry.model_validate_json, self.files.read(f"{_VERDICTS}/{name}").splitlines()))
        except ValidationError:
            raise ModstreamError(
                f"{_VERDICTS}/{name} in the store is damaged, or needs a newer modstream"
            ) from None


def _merge(old: Entry | None, new: Entry) -> Entry:
    """The later of two. A repeat keeps the time at which it was first stored, so that it is not news."""
    if old is None:
        return new
    later = max(old, new, key=lambda entry: (entry.order, entry.stored_at))
    if old.feedback == new.feedback:
        return later.model_copy(update={"stored_at": min(old.stored_at, new.stored_at)})
    return later

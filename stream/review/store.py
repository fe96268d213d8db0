"""The queue on disk: one SQLite file, which `modstream erase` may change while the page runs."""

import sqlite3
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import orjson

from models.errors import ModstreamError
from stream.events import FLAGGED, Event
from stream.feedback import Erasure, subject_hash
from stream.settings import Settings, StoreSettings

VERSION = 1
# A spam wave's case takes no more copies once it has this many, or this much.
MAX_COPIES, MAX_CASE_BYTES = 100, 200_000
UNDO_SECONDS = 3600
# Longer than Kafka usually keeps an event.
REMEMBER_SECONDS = 30 * 86400
# The least rank for each decision.
_SAMPLE, _FLOORS = -1, {"review": 0, "block": 2}


class Case(NamedTuple):
    """A case, seen through one of its posts."""

    id: str
    post: int
    event: Event
    copies: int
    is_full: bool  # There may have been more copies.
    sample: bool
    decided_at: float | None


class ReviewStore:
    """For one thread. Make changes inside `transaction`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def add(self, event: Event, labelled_at: float) -> None:
        """Does nothing for a post that is here already or was erased, or whose text has been decided."""
        post, case_id = event["post"], event["content_hash"]
        post_hash = subject_hash("post", post["id"])
        author_hash = subject_hash("author", post["author"]) if "author" in post else None
        # An erased author's later posts are moderated like any others.
        if self._value(
            "SELECT count(*) FROM erased WHERE hash = ? OR hash = ? AND at >= ?",
            *(post_hash, author_hash, labelled_at),
        ):
            return
        rank = _rank(event)
        # A verdict on a random check does not answer a later flag, nor one on a flag a later block.
        is_harsher = self._db.execute(
            "UPDATE cases SET decided_at = NULL, moderator_hash = NULL, decided_post = NULL "
            "WHERE id = ? AND rank < ?",
            (case_id, _FLOORS.get(event["decision"], _SAMPLE)),
        ).rowcount
        if self._value("SELECT count(decided_at) FROM cases WHERE id = ?", case_id):
            return
        self._db.execute(
            "INSERT INTO cases (id, sample, rank) VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
            "SET sample = min(sample, excluded.sample), rank = max(rank, excluded.rank)",
            (case_id, event["decision"] not in FLAGGED, rank),
        )
        if is_harsher or not self._is_full(case_id) or self._is_second_author(case_id, author_hash):
            kept = {**event, "post": {name: value for name, value in post.items() if name != "extra"}}
            self._db.execute(
                "INSERT INTO posts (case_id, post_hash, author_hash, rank, labelled_at, event) "
                "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                "SET rank = excluded.rank, event = excluded.event WHERE excluded.rank > rank",
                (case_id, post_hash, author_hash, rank, labelled_at, orjson.dumps(kept)),
            )

    def first(self, sample: bool, besides: Container[str]) -> Case | None:
        """The worst waiting case, and of equals the oldest."""
        query = "SELECT id FROM cases WHERE decided_at IS NULL AND sample = ? ORDER BY rank DESC, rowid"
        with closing(self._db.execute(query, (sample,))) as rows:
            found = next((case_id for (case_id,) in rows if case_id not in besides), None)
        return self.waiting_case(found) if found else None

    def waiting_case(self, case_id: str) -> Case | None:
        return self._case("case_id = ? AND decided_at IS NULL ORDER BY posts.rank DESC, posts.id", case_id)

    def case_of(self, post: int) -> Case | None:
        return self._case("posts.id = ?", post)

    def last_decided(self, moderator: str) -> Case | None:
        """Of those that can still be undone."""
        return self._case(
            "posts.id = decided_post AND moderator_hash = ? AND decided_at IS NOT NULL "
            "ORDER BY decided_at DESC",
            subject_hash("moderator", moderator),
        )

    def count_waiting(self, sample: bool) -> int:
        return self._value("SELECT count(*) FROM cases WHERE decided_at IS NULL AND sample = ?", sample)

    def decide(self, case: Case, moderator: str, at: float) -> None:
        # The post may have been erased while the verdict was on its way.
        self._db.execute(
            "UPDATE cases SET decided_at = ?, moderator_hash = ?, decided_post = ? "
            "WHERE id = (SELECT case_id FROM posts WHERE id = ?)",
            (at, subject_hash("moderator", moderator), case.post, case.post),
        )

    def reopen(self, case: Case) -> None:
        self._db.execute(
            "UPDATE cases SET decided_at = NULL, moderator_hash = NULL, decided_post = NULL "
            "WHERE id = (SELECT case_id FROM posts WHERE id = ?)",
            (case.post,),
        )

    def erase(self, erasure: Erasure) -> int:
        """How many posts went, or for a moderator, how many verdicts lost their name. Call `flush` after."""
        at = erasure.at.timestamp()
        remember = "INSERT INTO erased VALUES (?, ?) ON CONFLICT DO UPDATE SET at = max(at, excluded.at)"
        self._db.execute(remember, (erasure.hash, at))
        if erasure.erase == "moderator":
            return self._db.execute(
                "UPDATE cases SET moderator_hash = NULL WHERE moderator_hash = ? AND decided_at <= ?",
                (erasure.hash, at),
            ).rowcount
        gone = self._db.execute(
            "DELETE FROM posts WHERE post_hash = :hash OR author_hash = :hash AND labelled_at <= :at "
            "RETURNING case_id, post_hash",
            {"hash": erasure.hash, "at": at},
        ).fetchall()
        for case_id, post_hash in gone:
            # Scored again, an author's old post would pass for a new one.
            self._db.execute(remember, (post_hash, at))
            if not self._copies(case_id):
                self._db.execute("DELETE FROM cases WHERE id = ?", (case_id,))
        return len(gone)

    def forget_decided(self, now: float) -> None:
        """Posts and names go once a verdict can no longer be undone, and its case much later."""
        past_undo = (now - UNDO_SECONDS,)
        self._db.execute(
            "DELETE FROM posts WHERE case_id IN (SELECT id FROM cases WHERE decided_at < ?)", past_undo
        )
        self._db.execute(
            "UPDATE cases SET moderator_hash = NULL WHERE decided_at < ? AND moderator_hash IS NOT NULL",
            past_undo,
        )
        self._db.execute("DELETE FROM cases WHERE decided_at < ?", (now - REMEMBER_SECONDS,))

    def flush(self) -> None:
        """Empties the write-ahead log, where deleted text would linger. Not inside a transaction."""
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def used_bytes(self) -> int:
        pages = self._value("PRAGMA page_count") - self._value("PRAGMA freelist_count")
        return pages * self._value("PRAGMA page_size")

    def offsets(self, topic: str) -> dict[int, int]:
        return dict(self._db.execute("SELECT partition, next FROM offsets WHERE topic = ?", (topic,)))

    def keep_offsets(self, topic: str, offsets: dict[int, int]) -> None:
        rows = [(topic, *each) for each in offsets.items()]
        self._db.executemany("INSERT OR REPLACE INTO offsets VALUES (?, ?, ?)", rows)

    def _case(self, where: str, value: str | int) -> Case | None:
        row = self._db.execute(
            "SELECT case_id, posts.id, event, sample, decided_at FROM posts JOIN cases ON cases.id = case_id "
            f"WHERE {where} LIMIT 1",
            (value,),
        ).fetchone()
        if not row:
            return None
        case_id, post, event, sample, decided_at = row
        copies, is_full = self._copies(case_id), self._is_full(case_id)
        return Case(case_id, post, orjson.loads(event), copies, is_full, bool(sample), decided_at)

    def _is_full(self, case_id: str) -> bool:
        query = "SELECT count(*) >= ? OR total(length(event)) >= ? FROM posts WHERE case_id = ?"
        return bool(self._value(query, MAX_COPIES, MAX_CASE_BYTES, case_id))

    def _is_second_author(self, case_id: str, author_hash: str | None) -> bool:
        """Their copy keeps the case in the queue if the one who flooded it is erased."""
        authors = self._db.execute("SELECT DISTINCT author_hash FROM posts WHERE case_id = ?", (case_id,))
        return len(known := {each for (each,) in authors}) == 1 and author_hash not in known

    def _copies(self, case_id: str) -> int:
        return self._value("SELECT count(*) FROM posts WHERE case_id = ?", case_id)

    def _value(self, query: str, *values: object) -> int:
        return int(self._db.execute(query, values).fetchone()[0])


def store_path(settings: Settings) -> Path:
    """Named for its topic, so that two pipelines on one machine do not share a queue."""
    models = settings.model_store.removeprefix("file://")
    beside = StoreSettings().model_store if "://" in models else models
    folder = settings.review_dir or Path(beside, "review")
    return folder.expanduser() / f"{settings.flagged_topic}.sqlite"


@contextmanager
def open_store(path: Path) -> Iterator[ReviewStore]:
    """Makes it if it is not there. Its failures, within the block too, become ModstreamError."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Closing the file would drop the locks that SQLite holds on it, so one that exists is left alone.
        if not path.exists():
            path.touch(0o600)
    except OSError as error:
        raise ModstreamError(f"cannot write {path} ({error.strerror}): set MODSTREAM_REVIEW_DIR") from None
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) not in (0, VERSION):
                raise ModstreamError(f"{path} has format {version}, and this modstream reads only {VERSION}")
            # A power cut may cost the last transactions. Their posts are then read, or asked about, again.
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;"
            )
            if not version:
                schema = files(__package__).joinpath("schema.sql").read_text()
                db.executescript(f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {VERSION}; COMMIT;")
            yield ReviewStore(db)
    except sqlite3.Error as error:
        raise ModstreamError(f"cannot use the review queue {path}: {error}") from None


def erase_from(settings: Settings, erasure: Erasure) -> int:
    """As `ReviewStore.erase`, on this machine's queue if there is one. Others learn it from the topic."""
    path = store_path(settings)
    if not path.exists():
        return 0
    with open_store(path) as store:
        with store.transaction():
            count = store.erase(erasure)
        store.flush()
    return count


def _rank(event: Event) -> float:
    """Blocked, then to review, then allowed, and within each by risk. An unscored post may be anything."""
    if event["decision"] not in FLAGGED:
        # Samples go by age: taking the riskiest first would spoil the draw.
        return _SAMPLE
    return _FLOORS[event["decision"]] + event.get("risk", 1)

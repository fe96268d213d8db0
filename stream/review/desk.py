"""Who gets which case, and what a verdict does."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from models.errors import ModstreamError
from models.verdict import MAX_CHARACTERS
from stream.feedback import MAX_NAME, Feedback, Labels
from stream.review.metrics import ReviewMetrics
from stream.review.store import Case, ReviewStore

# A case is kept from the others for this long after it was shown.
HOLD_SECONDS = 300
# A moderator who is away for this long starts afresh, with the cases that they skipped.
AWAY_SECONDS = 3600
SAMPLE_EVERY = 10


class Stale(Exception):
    """What the moderator saw is no longer so. The message is for them."""


@dataclass
class _Seat:
    seen_at: float = 0
    holding: str | None = None
    skipped: set[str] = field(default_factory=set)
    since_sample: int = 0


class Desk:
    """Lives on one event loop. Seats are in memory only: losing them loses no post and no verdict."""

    def __init__(
        self,
        store: ReviewStore,
        send: Callable[[Feedback], None],
        metrics: ReviewMetrics,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._store = store
        self._send = send
        self._metrics = metrics
        self._clock = clock
        self._seats: dict[str, _Seat] = {}
        self._sending: set[str] = set()
        self._stamped = 0.0

    def next_case(self, moderator: str) -> Case | None:
        """The case that they hold, or else the worst that is free, with a sample now and then."""
        seat = self._seat(moderator)
        since = self._clock() - HOLD_SECONDS
        others = [each for each in self._seats.values() if each is not seat and each.seen_at > since]
        taken = {each.holding for each in others if each.holding} | self._sending | seat.skipped
        case = self._store.waiting_case(seat.holding) if seat.holding and seat.holding not in taken else None
        sample = seat.since_sample >= SAMPLE_EVERY - 1
        case = case or self._store.first(sample, taken) or self._store.first(not sample, taken)
        seat.holding = case.id if case else None
        return case

    def skip(self, moderator: str, post: int) -> None:
        """Leaves the case to the others."""
        if case := self._store.case_of(post):
            seat = self._seat(moderator)
            seat.skipped.add(case.id)
            seat.since_sample = 0 if case.sample else seat.since_sample

    def unskip(self, moderator: str) -> None:
        self._seat(moderator).skipped.clear()

    async def decide(self, moderator: str, post: int, abusive: bool) -> None:
        """Sends one record, whatever the number of copies, and only then closes the case.

        Like `undo` it raises Stale, or ModstreamError if Kafka did not confirm it, and then changes nothing.
        """
        case = self._store.case_of(post)
        if not case:
            raise Stale("That post is no longer in the queue, so your verdict was not sent.")
        if case.decided_at:
            raise Stale("That case had a verdict already, so yours was not sent.")
        self._store.decide(case, moderator, await self._deliver(case, moderator, abusive))
        seat = self._seat(moderator)
        seat.since_sample = 0 if case.sample else seat.since_sample + 1
        self._metrics.verdicts(case.sample, abusive).inc()

    def undoable(self, moderator: str) -> int:
        """The post of their last verdict, or 0."""
        case = self._store.last_decided(moderator)
        return case.post if case else 0

    async def undo(self, moderator: str, post: int) -> None:
        """Withdraws their last verdict, if it is the one on `post`, and gives them its case again."""
        case = self._store.last_decided(moderator)
        if not case:
            raise Stale("You have no verdict from the last hour to undo.")
        if case.post != post:
            raise Stale("That verdict is no longer your last, so nothing was undone.")
        await self._deliver(case, moderator, None)
        self._store.reopen(case)
        for each in self._seats.values():
            each.holding = None if each.holding == case.id else each.holding
        seat = self._seat(moderator)
        seat.holding = case.id
        seat.skipped.discard(case.id)
        self._metrics.undone.inc()

    async def _deliver(self, case: Case, moderator: str, abusive: bool | None) -> float:
        if case.id in self._sending:
            raise Stale("A verdict on that case was on its way already, so yours was not sent.")
        # The trainer keeps the latest word, so each must be later than the last, whatever the clock does.
        self._stamped = at = max(self._clock(), self._stamped + 0.001, (case.decided_at or 0) + 0.001)
        self._sending.add(case.id)
        try:
            await asyncio.to_thread(self._send, _feedback(case, moderator, abusive, at))
        except ModstreamError:
            self._metrics.send_failures.inc()
            raise
        finally:
            self._sending.remove(case.id)
        return at

    def _seat(self, moderator: str) -> _Seat:
        now = self._clock()
        self._seats = {name: each for name, each in self._seats.items() if each.seen_at > now - AWAY_SECONDS}
        seat = self._seats.setdefault(moderator, _Seat())
        seat.seen_at = now
        return seat


def _feedback(case: Case, moderator: str, abusive: bool | None, at: float) -> Feedback:
    """An event may hold what feedback may not. That is cut to fit, or its case could never be closed."""
    post = case.event["post"]
    text = post["text"]
    if len(text) > MAX_CHARACTERS or not text.strip():
        text = text.strip()[:MAX_CHARACTERS] or "…"
    return Feedback(
        post_id=post["id"][:MAX_NAME] or case.event["event_id"],
        text=text,
        author=post.get("author", "")[:MAX_NAME],
        moderator=moderator,
        labels=Labels(flagged=abusive),
        withdrawn=abusive is None,
        decided_at=datetime.fromtimestamp(at, UTC),
    )

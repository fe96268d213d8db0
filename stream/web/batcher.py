"""Requests that arrive together share the model's batches."""

import asyncio
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from aiohttp import web

from stream.events import Event, Post
from stream.health import Health
from stream.labeller import Labeller
from stream.settings import Settings
from stream.web.metrics import HttpMetrics
from stream.web.replies import overloaded

# Work is counted in posts, and a text counts once more for each stretch of this many characters.
_CHARACTERS_A_POST = 200
# So that the queue bounds memory too, a body counts as at least one post for each this many bytes.
_BYTES_A_POST = 2000
# A request puts no more work than this in one batch, so that a long list does not hold up a single post.
_TURN = 32


class _Turn(NamedTuple):
    posts: list[Post]
    events: asyncio.Future[list[Event]]


class Batcher:
    """No post waits for company: a batch is whatever arrived while the one before it was labelled."""

    def __init__(self, labeller: Labeller, metrics: HttpMetrics, settings: Settings) -> None:
        self._labeller = labeller
        self._metrics = metrics
        self._limit = settings.http_queue
        self._batch_size = settings.batch_size
        self._health = Health(settings.stall_timeout)
        self._turns: deque[_Turn] = deque()
        self._arrived = asyncio.Event()
        self._admitted = 0
        self._broken = False
        metrics.waiting.set_function(lambda: self._admitted)

    async def label(self, posts: Sequence[Post], body_bytes: int) -> list[Event]:
        """An event for each post, in order. Raises 429 if the queue is full, or 503 if `run` has failed."""
        # One request never fills the queue alone: any size can get in, and others beside it.
        work = min(max(_work(posts), body_bytes // _BYTES_A_POST), max(1, self._limit // 2))
        if self._admitted + work > self._limit:
            raise overloaded("too many posts are waiting")
        if not self._admitted:
            self._health.progressed()
        self._admitted += work
        try:
            return [event for some in _in_turns(posts) for event in await self._take_turn(some)]
        finally:
            self._admitted -= work

    def why_not_live(self) -> str | None:
        return self._health.why_not_live() if self._admitted else None

    async def run(self) -> None:
        """Labels until it is cancelled. Raises what the labeller raises."""
        thread = ThreadPoolExecutor(1, "label")
        batch: list[_Turn] = []
        try:
            while True:
                batch = await self._next_batch()
                posts = [post for turn in batch for post in turn.posts]
                events = iter(await asyncio.wrap_future(thread.submit(self._label, posts)))
                self._health.progressed()
                for turn in batch:
                    own = [next(events) for _ in turn.posts]
                    if not turn.events.done():
                        turn.events.set_result(own)
        finally:
            self._broken = True
            thread.shutdown(wait=False)
            for turn in (*batch, *self._turns):
                if not turn.events.done():
                    turn.events.set_exception(_stopped())

    async def _take_turn(self, posts: list[Post]) -> list[Event]:
        if self._broken:
            raise _stopped()
        turn = _Turn(posts, asyncio.get_running_loop().create_future())
        self._turns.append(turn)
        self._arrived.set()
        return await turn.events

    async def _next_batch(self) -> list[_Turn]:
        await self._arrived.wait()
        batch, work = [], 0
        while self._turns and work < self._batch_size:
            batch.append(self._turns.popleft())
            work += _work(batch[-1].posts)
        if not self._turns:
            self._arrived.clear()
        return batch

    def _label(self, posts: list[Post]) -> list[Event]:
        labelled = self._labeller.label(posts)
        self._metrics.batch_size.observe(len(posts))
        self._metrics.count(labelled)
        self._metrics.describe(self._labeller)
        return labelled.events


def _work(posts: Sequence[Post]) -> int:
    return sum(1 + len(post["text"]) // _CHARACTERS_A_POST for post in posts)


def _in_turns(posts: Sequence[Post]) -> Iterator[list[Post]]:
    start = work = 0
    for end, post in enumerate(posts, 1):
        work += _work([post])
        if work >= _TURN or end == len(posts):
            yield list(posts[start:end])
            start, work = end, 0


def _stopped() -> web.HTTPException:
    return web.HTTPServiceUnavailable(text="the model has stopped: try another replica")

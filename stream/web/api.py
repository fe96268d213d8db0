"""The routes of `modstream serve`."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import structlog
from aiohttp import web

from models.errors import ModstreamError
from stream.events import Post
from stream.feedback import Feedback, read_feedback
from stream.parse import Parser, Unreadable, decode_any
from stream.settings import Settings
from stream.web import perspective
from stream.web.batcher import Batcher
from stream.web.descriptions import MAX_POSTS, discovery, openapi
from stream.web.replies import overloaded, read_body, reply, too_large

log = structlog.get_logger()

# They tell nothing private, and some of Google's clients load the second without their key.
DESCRIPTIONS = ("/openapi.json", "/$discovery/rest")
_VERDICTS_AT_ONCE = 64


class Api:
    """Without `send_feedback` there is no Kafka."""

    def __init__(
        self, settings: Settings, batcher: Batcher, send_feedback: Callable[[Feedback], None] | None
    ) -> None:
        self._settings = settings
        self._batcher = batcher
        self._send_feedback = send_feedback
        # Whatever is sent here is meant as a post.
        self._parser = Parser(settings.model_copy(update={"filter": None}))
        self._openapi = openapi(settings)
        self._discovery = discovery()
        self._senders = ThreadPoolExecutor(_VERDICTS_AT_ONCE, "feedback")
        self._free_senders = asyncio.Semaphore(_VERDICTS_AT_ONCE)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/moderate", self.moderate),
            web.post("/v1/feedback", self.feedback),
            web.post(perspective.PATH, self.analyze),
            *map(web.get, DESCRIPTIONS, (self.openapi, self.discovery), strict=True),
        ]

    async def moderate(self, request: web.Request) -> web.Response:
        body = await read_body(request)
        records = decode_any(body)
        if type(records) is not list:
            return reply((await self._batcher.label([self._post(records, 1)], len(body)))[0])
        if len(records) > MAX_POSTS:
            raise too_large(f"a list may hold {MAX_POSTS:,} posts")
        posts = []
        for number, record in enumerate(records, 1):
            try:
                posts.append(self._post(record, number))
            except Unreadable as error:
                raise Unreadable(f"post {number} of {len(records)}: {error.reason}") from None
        return reply(await self._batcher.label(posts, len(body)))

    async def feedback(self, request: web.Request) -> web.Response:
        if not self._send_feedback:
            raise web.HTTPNotFound(text="feedback needs Kafka: start the server with kafka_bootstrap set")
        feedback = read_feedback(await read_body(request))
        record = feedback.encode()
        if len(record) + len(feedback.key()) > self._settings.max_message_bytes:
            raise too_large(f"as a record, the verdict is over {self._settings.max_message_bytes:,} bytes")
        if self._free_senders.locked():
            raise overloaded("too many verdicts are waiting for Kafka")
        try:
            async with self._free_senders:
                await asyncio.wrap_future(self._senders.submit(self._send_feedback, feedback))
        except ModstreamError as error:
            log.warning("a verdict was not stored", why=str(error))
            raise web.HTTPServiceUnavailable(text=str(error)) from None
        return web.Response(body=record, status=202, content_type="application/json")

    async def analyze(self, request: web.Request) -> web.Response:
        body = await read_body(request)
        return await perspective.analyze(body, lambda posts: self._batcher.label(posts, len(body)))

    async def openapi(self, _: web.Request) -> web.Response:
        return reply(self._openapi)

    async def discovery(self, request: web.Request) -> web.Response:
        # Behind a proxy that ends TLS, a plain address would have the client send its key in the clear.
        scheme = "https" if request.headers.get("X-Forwarded-Proto", "").startswith("https") else "http"
        root = f"{scheme}://{request.host.encode('ascii', 'replace').decode()}/"
        return reply(self._discovery | {"rootUrl": root, "baseUrl": root})

    def _post(self, record: Any, number: int) -> Post:
        post = self._parser.post(record, str(number)) if type(record) is dict else None
        if post is None:
            raise Unreadable("not a JSON object")
        return post

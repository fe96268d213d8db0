"""The metrics of `modstream serve`: those of any labeller, and its requests."""

from time import perf_counter

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from stream.metrics import LabellingMetrics
from stream.web import perspective

# Any other path is left out: a client could make up labels without end.
_ROUTES = {"/v1/moderate": "moderate", "/v1/feedback": "feedback", perspective.PATH: "analyze"}
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class HttpMetrics(LabellingMetrics):
    def __init__(self) -> None:
        super().__init__()
        self.requests = self._counter(
            "http_requests",
            "Requests answered. At any 429, add replicas. A 503 on feedback means that Kafka is away, and "
            "any 500 is a bug to report.",
            "route",
            "status",
        )
        self.request_seconds = self._histogram(
            "http_request_seconds",
            "Time from a request's headers to its answer. If it grows with the posts waiting, add replicas.",
            _SECONDS,
            "route",
        )
        self.waiting = self._gauge(
            "http_waiting_posts",
            "Posts taken and not yet answered, as http_queue counts them. Near that limit, add replicas.",
        )
        for route in _ROUTES.values():
            self.request_seconds.labels(route)
            for status in (202 if route == "feedback" else 200, 400, 401, 429, 500, 503):
                self.requests.labels(route, status)

    def middleware(self) -> Middleware:
        """Goes outside `refusals`, so that it sees an answer to every request."""

        @web.middleware
        async def measure(request: web.Request, handler: Handler) -> web.StreamResponse:
            started = perf_counter()
            response = await handler(request)
            if route := _ROUTES.get(request.path):
                self.requests.labels(route, response.status).inc()
                self.request_seconds.labels(route).observe(perf_counter() - started)
            return response

        return measure

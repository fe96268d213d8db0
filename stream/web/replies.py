"""Reading a request's body, and the one shape of every answer and every refusal."""

import asyncio
from typing import Any, NotRequired, TypedDict

import orjson
import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from stream.logs import describe
from stream.parse import Unreadable

log = structlog.get_logger()

MAX_BODY_BYTES = 1_000_000
BODY_SECONDS = 10.0

# Google's names, since Perspective's clients read them.
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    405: "UNIMPLEMENTED",
    408: "DEADLINE_EXCEEDED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}


class Fault(TypedDict):
    code: int
    message: str
    status: str
    details: NotRequired[list[dict[str, Any]]]


class Refusal(TypedDict):
    """The body of every answer that is not a success."""

    error: Fault


async def read_body(request: web.Request) -> bytes:
    """Whatever its content type says, since `curl --data` calls everything a form."""
    try:
        if (request.content_length or 0) <= MAX_BODY_BYTES:
            async with asyncio.timeout(BODY_SECONDS):
                return await request.read()
    except web.HTTPRequestEntityTooLarge:
        pass
    except TimeoutError:
        raise web.HTTPRequestTimeout(text=f"the body did not arrive within {BODY_SECONDS:g} s") from None
    except web.RequestPayloadError, HttpProcessingError, ConnectionError:
        raise Unreadable("the body is cut short, or is not encoded as its headers say") from None
    raise too_large(f"the body is over {MAX_BODY_BYTES:,} bytes")


def reply(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")


def refuse(code: int, message: str, *details: dict[str, Any]) -> web.Response:
    fault: Fault = {"code": code, "message": message, "status": _STATUSES.get(code, "INVALID_ARGUMENT")}
    if details:
        fault["details"] = list(details)
    return reply(Refusal(error=fault), code)


def too_large(message: str) -> web.HTTPException:
    return web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, text=message)


def overloaded(message: str) -> web.HTTPException:
    return web.HTTPTooManyRequests(text=f"{message}: try again shortly", headers={"Retry-After": "1"})


@web.middleware
async def refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Unreadable as error:
        return refuse(400, error.reason)
    except web.HTTPException as error:
        response = refuse(error.status, error.text or error.reason)
        response.headers.update({name: v for name, v in error.headers.items() if name != "Content-Type"})
        return response
    except Exception as error:
        log.error("a request failed", **describe(error))
        return refuse(500, "an unexpected error: its stack is in the server's log")

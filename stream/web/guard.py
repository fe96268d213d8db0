"""Who may use a port that takes or shows posts."""

import hmac
import ipaddress
from base64 import b64decode
from collections.abc import Collection
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from models.errors import ModstreamError
from stream.settings import Settings

PROBES = ("/healthz", "/readyz", "/metrics")
_READING = ("GET", "HEAD", "OPTIONS")


def refuse_exposure(settings: Settings) -> None:
    """Raises ModstreamError for an address beyond loopback without a token."""
    if not settings.http_token and not _is_loopback(settings.http_host):
        raise ModstreamError(
            f"other machines can reach {settings.http_host!r}: set MODSTREAM_HTTP_TOKEN, or use 127.0.0.1"
        )


def guard(settings: Settings, open_paths: Collection[str] = PROBES, *, browser: bool = False) -> Middleware:
    """A middleware that raises 401 or 403. Calls `refuse_exposure`.

    `open_paths` need no token. With `browser`, a 401 makes a browser ask for the token, as a password.
    """
    refuse_exposure(settings)
    token = settings.http_token.get_secret_value().encode() if settings.http_token else None
    challenge = {"WWW-Authenticate": f'{"Basic" if browser else "Bearer"} realm="modstream"'}

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not token:
            # A site can point its own name at 127.0.0.1, and its pages then count as ours.
            if not _is_loopback(_host_name(request.headers.get("Host", "localhost"))):
                raise web.HTTPForbidden(text="without a token, only localhost is served: set http_token")
        elif request.path not in open_paths and not any(
            hmac.compare_digest(offered, token) for offered in _offered_tokens(request)
        ):
            raise web.HTTPUnauthorized(text="the token is missing or wrong", headers=challenge)
        if request.method not in _READING and _is_from_another_site(request):
            raise web.HTTPForbidden(text="another site's page may not send this request")
        return await handler(request)

    return check


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _host_name(header: str) -> str:
    return header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]


def _offered_tokens(request: web.Request) -> list[bytes]:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    texts = [request.query.get("key", ""), request.headers.get("X-Goog-Api-Key", "")]
    if scheme.lower() == "bearer":
        texts.append(credentials.strip())
    offered = [text.encode(errors="replace") for text in texts]
    if scheme.lower() == "basic":
        with suppress(ValueError):
            offered.append(b64decode(credentials).partition(b":")[2])
    return offered


def _is_from_another_site(request: web.Request) -> bool:
    """Browsers set these headers, and a page cannot. Other clients send neither."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")

"""Opening a command's port."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from aiohttp import web

from models.errors import ModstreamError
from stream.settings import HttpSettings

log = structlog.get_logger()


@asynccontextmanager
async def listen(
    app: web.Application, settings: HttpSettings, default_port: int, drain_seconds: float = 1
) -> AsyncIterator[int]:
    """Gives the port. On leaving, requests under way have `drain_seconds` to end. Raises ModstreamError."""
    host, port = settings.http_host, default_port if settings.http_port is None else settings.http_port
    # No access log: a URL may hold the token.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=drain_seconds)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, backlog=1024).start()
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise ModstreamError(
            f"cannot listen on {host}:{port} ({why}): set MODSTREAM_HTTP_PORT, or MODSTREAM_HTTP_HOST"
        ) from None
    port = runner.addresses[0][1]
    log.info("listening", host=host, port=port)
    try:
        yield port
    finally:
        await runner.cleanup()

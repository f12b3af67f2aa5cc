"""What the runtime's two HTTP servers share."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from hmapdev.base.errors import HmapError
from hmapdev.runtime import codec
from hmapdev.runtime.network import HostPort
from hmapdev.runtime.process.plugin import STOP_SECONDS

# How long a connection may take to send a request's headers, be it the first or the next.
REQUEST_SECONDS: float = 20


def json_response(value: Any, status: int = 200) -> web.Response:
    return web.Response(body=codec.dumps(value), status=status, content_type="application/json")


@asynccontextmanager
async def listening(app: web.Application, address: HostPort) -> AsyncIterator[HostPort]:
    """Serve `app`, and give the address in use, which differs if port 0 was asked for."""
    runner = web.AppRunner(
        app, access_log=None, keepalive_timeout=REQUEST_SECONDS, shutdown_timeout=STOP_SECONDS
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *address).start()
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise HmapError(
                f"cannot listen on {address}: {reason}",
                hint="Stop what is using it, or choose another address.",
            ) from None
        yield HostPort(address.host, runner.addresses[0][1])
    finally:
        await runner.cleanup()

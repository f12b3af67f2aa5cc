"""What the runtime's two HTTP servers share."""

import asyncio
import json
import os
import resource
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from typing import Any

from aiohttp import web

from hmapdev.base.errors import HmapError
from hmapdev.runtime import codec
from hmapdev.runtime.net.address import HostPort
from hmapdev.runtime.process.plugin import STOP_SECONDS

# How long a connection may take to send a request's headers, be it the first or the next.
REQUEST_SECONDS: float = 20
MAX_STRANGERS = 1024

_ACCEPTED_AT_ONCE = 16
# For each port, the latest connections that have shown no token, the oldest first.
_strangers_by_port: dict[web.BaseRunner, dict[web.RequestHandler, None]] = {}


def json_response(value: Any, status: int = 200) -> web.Response:
    try:
        body = codec.dumps(value)
    except UnicodeEncodeError:  # It names a path that is not UTF-8.
        body = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return web.Response(body=body, status=status, content_type="application/json")


def keep_connection(request: web.BaseRequest) -> None:
    """It has shown its token, so it is never closed to make room."""
    for strangers in _strangers_by_port.values():
        strangers.pop(request.protocol, None)


@asynccontextmanager
async def listening(app: web.Application, address: HostPort) -> AsyncIterator[HostPort]:
    """Serve `app`, and give the address in use, which differs if port 0 was asked for."""
    runner = web.AppRunner(
        app, shutdown_timeout=STOP_SECONDS, access_log=None, keepalive_timeout=REQUEST_SECONDS
    )
    strangers: dict[web.RequestHandler, None] = {}
    # A flood on both ports must leave descriptors for the plugins, the logs and the database.
    room = min(MAX_STRANGERS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)

    def new_connection() -> web.RequestHandler:
        if len(strangers) >= room:
            oldest = next(iter(strangers))
            del strangers[oldest]
            oldest.force_close()
        assert runner.server
        connection = runner.server()
        strangers[connection] = None
        return connection

    await runner.setup()
    _strangers_by_port[runner] = strangers
    try:
        with closing(await _bind(new_connection, address)) as server:
            yield HostPort(address.host, server.sockets[0].getsockname()[1])
    finally:
        del _strangers_by_port[runner]
        await runner.cleanup()


async def _bind(
    new_connection: Callable[[], asyncio.Protocol], address: HostPort
) -> asyncio.Server:
    loop = asyncio.get_running_loop()
    try:
        server = await loop.create_server(new_connection, *address, backlog=_ACCEPTED_AT_ONCE)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise HmapError(
            f"cannot listen on {address}: {reason}",
            hint="Stop what is using it, or choose another address.",
        ) from None
    # asyncio has one number for how many it accepts at once and how many may wait. The first is
    # small, so that each of a burst is read before it is the oldest. The second need not be.
    for listener in server.sockets:
        with listener.dup() as duplicate:
            duplicate.listen(socket.SOMAXCONN)
    return server

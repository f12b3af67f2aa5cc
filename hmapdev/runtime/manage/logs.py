"""`GET /logs`: the home's log lines, a JSON object on each line."""

import asyncio
from contextlib import closing, suppress

from aiohttp import web

from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.logs.files import DEFAULT_LINES, POLL_SECONDS, LogLine, LogReader, is_known
from hmapdev.runtime.manage.replies import RefusalError

# An empty line now and then keeps a proxy or a client from giving up on a quiet log.
_POLLS_PER_HEARTBEAT = 100


class LogRoutes:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._is_stopping = False

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/logs", self._read)
        app.on_shutdown.append(self._stop)

    async def _stop(self, _: web.Application) -> None:
        self._is_stopping = True

    async def _read(self, request: web.Request) -> web.StreamResponse:
        plugin, count = request.query.get("plugin"), request.query.get("lines", str(DEFAULT_LINES))
        if not (count.isdecimal() and len(count) < 10):
            raise RefusalError(400, "lines must be a whole number")
        if plugin and not is_known(plugin, self._home.logs, self._home.plugins):
            raise RefusalError(404, f"there is no plugin {plugin!r}")
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        with closing(LogReader(self._home.logs, plugin)) as reader, suppress(ConnectionError):
            backlog = await asyncio.to_thread(lambda: _encoded(reader.last(int(count))))
            await response.prepare(request)
            await response.write(backlog)
            if request.query.get("follow") == "true":
                await self._follow(request, reader, response)
        return response

    async def _follow(
        self, request: web.Request, reader: LogReader, response: web.StreamResponse
    ) -> None:
        polls = 0
        while request.transport and not self._is_stopping:
            await asyncio.sleep(POLL_SECONDS)
            polls += 1
            if lines := await asyncio.to_thread(reader.new):
                await response.write(_encoded(lines))
            elif polls % _POLLS_PER_HEARTBEAT == 0:
                await response.write(b"\n")


def _encoded(lines: list[LogLine]) -> bytes:
    return b"".join(line.encode() for line in lines)

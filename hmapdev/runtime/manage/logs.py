"""`GET /logs`: the entries of the home's logs, a JSON object on each line."""

import asyncio
import math
from contextlib import closing, suppress
from datetime import datetime
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.logs.files import LogLine, is_known
from hmapdev.runtime.logs.journal import Level
from hmapdev.runtime.logs.search import DEFAULT_ENTRIES, POLL_SECONDS, LogReader, Search
from hmapdev.runtime.manage.replies import RefusalError, flag, query_of

# An empty line now and then keeps a proxy or a client from giving up on a quiet log.
_POLLS_PER_HEARTBEAT = 100
_ENTRIES_PER_WRITE = 500


class _Query(Struct):
    plugin: str | None = None
    text: str = ""
    level: Level = "debug"
    since: Annotated[datetime, Meta(tz=True)] | None = None
    until: Annotated[datetime, Meta(tz=True)] | None = None
    lines: Annotated[int, Meta(ge=0, lt=10**9)] = DEFAULT_ENTRIES

    def search(self) -> Search:
        since = self.since.timestamp() if self.since else 0
        until = self.until.timestamp() if self.until else math.inf
        return Search(self.plugin, self.text, self.level, since, until)


class LogRoutes:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._is_stopping = False
        # Threads take turns with the loop, so several searches at once would slow it down.
        self._searching = asyncio.Lock()

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/logs", self._read)
        app.on_shutdown.append(self._stop)

    async def _stop(self, _: web.Application) -> None:
        self._is_stopping = True

    async def _read(self, request: web.Request) -> web.StreamResponse:
        query = query_of(request, _Query)
        if query.plugin and not is_known(query.plugin, self._home.logs, self._home.plugins):
            raise RefusalError(404, f"there is no plugin {query.plugin!r}")
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        reader = LogReader(self._home.logs, query.search())
        with closing(reader), suppress(ConnectionError):
            async with self._searching:
                backlog = await asyncio.to_thread(reader.last, query.lines)
            await response.prepare(request)
            await _write(response, backlog)
            if flag(request, "follow"):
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
                await _write(response, lines)
            elif polls % _POLLS_PER_HEARTBEAT == 0:
                await response.write(b"\n")


async def _write(response: web.StreamResponse, lines: list[LogLine]) -> None:
    for start in range(0, len(lines), _ENTRIES_PER_WRITE):
        some = lines[start : start + _ENTRIES_PER_WRITE]
        await response.write(b"".join(map(LogLine.encode, some)))
        await asyncio.sleep(0)

"""Answer a slow request later, so that it does not hold one of a browser's six connections."""

import asyncio
import secrets
import time
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler
from cachetools import TTLCache

from hmapdev.runtime.manage.replies import RefusalError
from hmapdev.runtime.net.serving import json_response
from hmapdev.runtime.tasks import Tasks

HOLD_SECONDS = 0.25
KEPT_SECONDS = 3600
KEPT_ANSWERS = 256

_Call = asyncio.Task[web.StreamResponse]


class SlowCalls:
    """A request with `Prefer: respond-async` may get 202, and the path of its answer."""

    def __init__(self, on_end: Callable[[], None]) -> None:
        # Grows whenever a call ends. It begins at the time, so that it grows at a restart too.
        self.ended = int(time.time() * 1000)
        self._on_end = on_end
        self._tasks = Tasks()
        self._running: dict[str, _Call] = {}
        self._answered = TTLCache[str, _Call](KEPT_ANSWERS, KEPT_SECONDS)

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/calls/{id}", self._collect, name="call")
        app.middlewares.insert(0, self._hold_briefly)
        app.on_cleanup.append(lambda _: self._tasks.cancel())

    @web.middleware
    async def _hold_briefly(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        is_collecting = request.match_info.route.name == "call"
        if request.headers.get("Prefer") != "respond-async" or is_collecting:
            return await handler(request)

        async def handle() -> web.StreamResponse:
            return await handler(request)

        call = self._tasks.start(handle(), on_done=lambda _: None)
        while True:
            await asyncio.wait([call], timeout=HOLD_SECONDS)
            if call.done():
                return call.result()
            # An upload cannot be read once its request has been answered.
            if request.content.at_eof():
                return self._set_aside(call)

    def _set_aside(self, call: _Call) -> web.Response:
        call_id = secrets.token_hex(16)

        def end(_: _Call) -> None:
            self._answered[call_id] = self._running.pop(call_id)
            self.ended += 1
            self._on_end()

        self._running[call_id] = call
        call.add_done_callback(end)
        return self._later(call_id)

    def _later(self, call_id: str) -> web.Response:
        return json_response({"answer": f"calls/{call_id}", "ended": self.ended}, 202)

    async def _collect(self, request: web.Request) -> web.StreamResponse:
        call_id = request.match_info["id"]
        if call_id in self._running:
            return self._later(call_id)
        if call_id not in self._answered:
            raise RefusalError(410, "the answer to this call is no longer kept")
        return await self._answered.pop(call_id)

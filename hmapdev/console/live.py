"""`GET /live`: the one request that a page keeps open. It is answered when something changes."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from aiohttp import web

from hmapdev.bot.links.simulated.transcript import Transcript
from hmapdev.console.slow_calls import SlowCalls
from hmapdev.runtime import codec
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.manage.replies import query_of
from hmapdev.runtime.net.serving import json_response
from hmapdev.runtime.tasks import Tasks

LOOK_SECONDS = 1

# The answer of each of these routes is a part of the state.
_ROUTES = ("plugins", "status", "tools", "chat", "builds", "access", "limits")


class _Asking(msgspec.Struct):
    seen: str = ""
    settings_of: str = ""
    wait: Annotated[float, msgspec.Meta(ge=0, le=60)] = 0


class Live:
    """Of what grows, it gives only a mark. The page then asks for the news in a short request."""

    def __init__(self, transcript: Transcript, runtime: Runtime) -> None:
        self._transcript = transcript
        self._runtime = runtime
        self._calls = SlowCalls(self._wake)
        self._waits = Tasks()
        self._is_stopping = False
        # All tabs share one look at the runtime.
        self._parts: dict[str, bytes] = {}
        self._stale_at: float = 0

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/live", self._answer)
        app.on_shutdown.append(self._stop)
        self._calls.add_to(app)

    def _wake(self) -> None:
        self._waits.abandon()

    async def _stop(self, _: web.Application) -> None:
        self._is_stopping = True
        self._wake()

    async def _answer(self, request: web.Request) -> web.Response:
        asking = query_of(request, _Asking)
        deadline = time.monotonic() + asking.wait
        if not asking.wait:
            self._stale_at = 0
        while True:
            parts = await self._look(request)
            if (name := asking.settings_of) in self._runtime.supervisor.slots:
                parts["settings"] = codec.dumps(self._runtime.configurer.describe(name))
            digests = {name: str(hash((name, body))) for name, body in parts.items()}
            changed = [name for name in parts if digests[name] not in asking.seen.split(",")]
            if changed or time.monotonic() >= deadline or self._is_stopping:
                news = {name: codec.loads(parts[name]) for name in changed}
                return json_response({"changed": news, "seen": ",".join(digests.values())})
            growth = self._transcript.wait_beyond(self._transcript.last_number, LOOK_SECONDS)
            await asyncio.wait([self._waits.start(growth)])

    async def _look(self, request: web.Request) -> dict[str, bytes]:
        if time.monotonic() >= self._stale_at:
            logged = await asyncio.to_thread(_last_write, self._runtime.home.logs)
            parts = {name: await _body_of(request.clone(rel_url=f"/{name}")) for name in _ROUTES}
            self._parts = parts | {"logged": codec.dumps(logged)}
            self._stale_at = time.monotonic() + LOOK_SECONDS
        marks = {"said": self._transcript.last_number, "ended": self._calls.ended}
        return self._parts | {name: codec.dumps(mark) for name, mark in marks.items()}


async def _body_of(request: web.Request) -> bytes:
    route = await request.app.router.resolve(request)
    response = await route.handler(request)
    assert isinstance(response, web.Response)
    assert isinstance(response.body, bytes)
    return response.body


def _last_write(folder: Path) -> str:
    """Differs once any log has grown."""
    sizes = []
    for path in folder.rglob("*.log"):
        with suppress(FileNotFoundError):
            status = path.stat()
            sizes.append((status.st_size, status.st_mtime_ns))
    return str(hash(frozenset(sizes)))

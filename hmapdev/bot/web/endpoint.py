"""The OneBot endpoint: `POST /event`, the WebSocket `/ws`, `GET /health` and `GET /metrics`."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from aiohttp import web

from hmapdev import __version__
from hmapdev.bot.core import Bot
from hmapdev.bot.links import sockets
from hmapdev.bot.links.complaints import Complaints
from hmapdev.bot.links.receiver import MAX_EVENT
from hmapdev.bot.messages import events
from hmapdev.runtime import codec
from hmapdev.runtime.errors import OverloadedError
from hmapdev.runtime.net.address import HostPort
from hmapdev.runtime.net.serving import (
    REQUEST_SECONDS,
    json_response,
    keep_connection,
    listening,
)
from hmapdev.runtime.tasks import report_failure
from homeagent.onebot import auth

_DROPPED = ("events", "calls", "actions", "replays")


def _error(message: str, status: int) -> web.Response:
    return json_response({"error": message}, status)


class Endpoint:
    def __init__(self, bot: Bot) -> None:
        settings, journal = bot.settings, bot.runtime.journal
        self._bot = bot
        self._settings = settings
        self._journal = journal
        self._complaints = Complaints(journal)
        self._started = time.monotonic()
        self._request_count = 0
        self._stopping = False
        # Each open socket, and the token that it gave.
        self._sockets: dict[web.WebSocketResponse, str] = {}
        settings.watchers.append(self._drop_stale_sockets)

    @asynccontextmanager
    async def listening(self, address: HostPort) -> AsyncIterator[HostPort]:
        app = web.Application(client_max_size=MAX_EVENT)
        app.router.add_post("/event", self._event)
        app.router.add_get("/ws", self._socket)
        app.router.add_get("/health", self._health)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_route("*", "/{path:.*}", self._astray)
        async with listening(app, address) as bound:
            try:
                yield bound
            finally:
                self._stopping = True
                await self._bot.stop()
                closing = [socket.close(code=1001) for socket in self._sockets]
                await asyncio.gather(*closing)

    @property
    def _token(self) -> str:
        return self._settings.secrets.inbound_token

    def _check_token(self, request: web.Request) -> bool:
        has_token = auth.bears_token(request.headers.get("Authorization", ""), self._token)
        if has_token:
            keep_connection(request)
        return has_token

    async def _event(self, request: web.Request) -> web.Response:
        self._request_count += 1
        headers = request.headers
        signature, has_token = headers.get("X-Signature", ""), self._check_token(request)
        if not (has_token or signature):
            return self._unauthorized(request)
        try:
            body = await _body_of(request)
        except TimeoutError:
            return _error("Request timeout", 408)
        except web.HTTPRequestEntityTooLarge:
            self._complaints.make(f"refused an event of over {MAX_EVENT >> 20} MiB")
            raise
        if not has_token:
            if not auth.is_signed(body, signature, self._token):
                return self._unauthorized(request)
            keep_connection(request)
        if self._stopping:
            return json_response({"status": "shutting_down"}, 503)
        kind = headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if not (kind.startswith("application/") and kind.endswith(("/json", "+json"))):
            return _error("Unsupported Content-Type", 415)
        try:
            return await self._take_event(request, body)
        except (events.BadEventError, OverloadedError) as error:
            self._complaints.make(f"dropped an event: {error}")
            return _error(error.message, 503 if isinstance(error, OverloadedError) else 400)

    async def _take_event(self, request: web.Request, body: bytes) -> web.Response:
        headers = request.headers
        # A QQ client names its account or signs, and ignores the actions in a response.
        is_qq = "X-Signature" in headers or "X-Self-ID" in headers
        try:
            given = codec.loads_event(body)
            event = events.read(given, cq=is_qq)
        except (ValueError, RecursionError):
            raise events.BadEventError("Invalid JSON") from None
        if not event:
            self._bot.inbox.overhear(given)
        self._bot.links.add_poster(headers.get("X-Self-ID", ""))
        if is_qq and "actions" not in map(headers.get, self._bot.response_mode_headers):
            if event:
                await self._bot.inbox.accept(event, len(body))
            return json_response({})
        try:
            actions = await self._bot.inbox.answer(event, len(body)) if event else []
        except (events.BadEventError, OverloadedError):
            raise
        except Exception as error:
            report_failure("an event", error)
            return _error("Event handler unavailable", 500)
        return json_response({"actions": actions})

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        if not self._check_token(request):
            return self._unauthorized(request)
        socket = web.WebSocketResponse(
            max_msg_size=sockets.RECEIVE_LIMIT, heartbeat=sockets.HEARTBEAT_SECONDS
        )
        token = self._token
        await socket.prepare(request)
        account, role = request.headers.get("X-Self-ID", ""), request.headers.get("X-Client-Role")
        is_qq, takes_actions = bool(account or role), role != "Event"
        link = sockets.SocketLink(
            socket, self._bot.inbox, self._complaints, confirms=is_qq, account=account
        )
        client = f"the QQ client of {account}" if account else "a OneBot client"
        self._journal.record("status", "", f"{client} connected from {request.remote}")
        self._sockets[socket] = token
        if takes_actions:
            self._bot.links.add(link)
        try:
            await link.serve()
        finally:
            del self._sockets[socket]
            if takes_actions:
                self._bot.links.remove(link)
            self._journal.record("status", "", f"{client} disconnected")
        return socket

    def _unauthorized(self, request: web.Request) -> web.Response:
        self._complaints.make(
            f"refused {request.method} {request.path} from {request.remote}: its token is wrong "
            "or missing\nGive the QQ client the inbound_token of secrets.json."
        )
        return json_response({"status": "unauthorized"}, 401)

    async def _astray(self, request: web.Request) -> web.Response:
        # Anyone may knock here, so only what looks like a OneBot client is worth a line.
        if "X-Self-ID" in request.headers or "Authorization" in request.headers:
            self._complaints.make(
                f"refused {request.method} {request.path[:80]!r} from {request.remote}: there is "
                "no such path\nA WebSocket client needs /ws, and an HTTP client /event."
            )
        return _error("Not found", 404)

    async def _health(self, request: web.Request) -> web.Response:
        if not self._check_token(request):
            return self._unauthorized(request)
        uptime = int(time.monotonic() - self._started)
        logged_out = list(self._bot.habits.logins.logged_out)
        return json_response(
            {
                "status": "degraded" if logged_out else "ok",
                "logged_out": logged_out,
                "version": __version__,
                "uptime_seconds": uptime,
                "uptime_human": str(timedelta(seconds=uptime)),
                "request_count": self._request_count,
                "ws_connections": len(self._sockets),
                "plugins_loaded": sum(
                    plugin["running"] for plugin in self._bot.directory.plugins()
                ),
                "active_sessions": self._bot.sessions.count(),
                "pending_jobs": self._bot.inbox.pending,
                "dropped": {key: self._bot.metrics.dropped[key] for key in _DROPPED},
            }
        )

    async def _metrics(self, request: web.Request) -> web.Response:
        if not self._check_token(request):
            return self._unauthorized(request)
        return json_response(self._bot.metrics.report())

    def _drop_stale_sockets(self) -> None:
        for socket, token in self._sockets.items():
            if token != self._token:
                self._bot.tasks.start(socket.close(code=1008))


async def _body_of(request: web.Request) -> bytes:
    """A signature is checked on the whole body, so a stranger can get this far."""
    if request.content.is_eof() and request.content.total_bytes <= MAX_EVENT:
        return request.content.read_nowait()
    async with asyncio.timeout(REQUEST_SECONDS):
        return await request.read()

"""The OneBot endpoint: `POST /event`, the WebSocket `/ws` and `GET /health`."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

import aiohttp
from aiohttp import web

from hmapdev import __version__
from hmapdev.bot import events
from hmapdev.bot.assembly import Bot
from hmapdev.bot.inbox import OverloadedError
from hmapdev.bot.sockets import SocketLink
from hmapdev.runtime import codec
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.network import HostPort
from hmapdev.runtime.services.settings import Settings
from hmapdev.runtime.serving import json_response, listening
from homeagent.onebot import auth

MAX_EVENT = 1 << 20
# The answers to some actions, such as a member list, are far larger than any event.
MAX_SOCKET_FRAME = 16 << 20

_RECONNECT_SECONDS = 3


def _unauthorized() -> web.Response:
    return json_response({"status": "unauthorized"}, 401)


def _error(message: str, status: int) -> web.Response:
    return json_response({"error": message}, status)


class Endpoint:
    def __init__(self, bot: Bot, settings: Settings, journal: Journal) -> None:
        self._bot = bot
        self._settings = settings
        self._journal = journal
        self._started = time.monotonic()
        self._request_count = 0
        self._stopping = False
        # Each open socket, and the token that it gave.
        self._sockets: dict[web.WebSocketResponse, str] = {}
        settings.watchers.append(self._drop_stale_sockets)

    @asynccontextmanager
    async def listening(self, address: HostPort) -> AsyncIterator[HostPort]:
        app = web.Application(client_max_size=MAX_EVENT)
        app.add_routes(
            [
                web.post("/event", self._event),
                web.get("/ws", self._socket),
                web.get("/health", self._health),
            ]
        )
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

    def _has_token(self, request: web.Request) -> bool:
        return auth.bears_token(request.headers.get("Authorization", ""), self._token)

    async def _event(self, request: web.Request) -> web.Response:
        self._request_count += 1
        headers = request.headers
        signature, has_token = headers.get("X-Signature", ""), self._has_token(request)
        if not (has_token or signature):
            return _unauthorized()
        body = await request.read()
        if not (has_token or auth.is_signed(body, signature, self._token)):
            return _unauthorized()
        if self._stopping:
            return json_response({"status": "shutting_down"}, 503)
        kind = headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if not (kind.startswith("application/") and kind.endswith(("/json", "+json"))):
            return _error("Unsupported Content-Type", 415)
        # A QQ client names its account or signs, and ignores the actions in a response.
        is_qq = bool(signature) or "X-Self-ID" in headers
        try:
            event = events.read(codec.loads_event(body), cq=is_qq)
        except (ValueError, RecursionError):
            return _error("Invalid JSON", 400)
        except events.BadEventError as error:
            return _error(error.message, 400)
        try:
            if is_qq and headers.get(self._bot.response_mode_header) != "actions":
                self._bot.inbox.accept(event)
                return json_response({})
            return json_response({"actions": await self._bot.inbox.answer(event)})
        except OverloadedError as error:
            return _error(error.message, 503)
        except Exception:  # The inbox has recorded it.
            return _error("Event handler unavailable", 500)

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        if not self._has_token(request):
            return _unauthorized()
        socket = web.WebSocketResponse(max_msg_size=MAX_SOCKET_FRAME, heartbeat=60)
        token = self._token
        await socket.prepare(request)
        account, role = request.headers.get("X-Self-ID", ""), request.headers.get("X-Client-Role")
        link = SocketLink(
            socket, self._bot.inbox, self._journal, confirms=bool(account or role), account=account
        )
        self._sockets[socket] = token
        try:
            await link.serve(None if role == "Event" else self._bot.links)
        finally:
            del self._sockets[socket]
        return socket

    async def _health(self, request: web.Request) -> web.Response:
        if not self._has_token(request):
            return _unauthorized()
        uptime = int(time.monotonic() - self._started)
        return json_response(
            {
                "status": "ok",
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
            }
        )

    def _drop_stale_sockets(self) -> None:
        for socket, token in self._sockets.items():
            if token != self._token:
                self._bot.tasks.start(socket.close(code=1008))


async def stay_connected(uri: str, bot: Bot, settings: Settings, journal: Journal) -> None:
    """Hold a socket open to a QQ client that is itself the server."""
    last_problem = ""
    async with aiohttp.ClientSession() as session:
        while True:
            token = settings.secrets.onebot_token
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            try:
                async with session.ws_connect(
                    uri, headers=headers, heartbeat=60, max_msg_size=MAX_SOCKET_FRAME
                ) as socket:
                    last_problem = ""
                    journal.record("status", "", "connected to onebot_ws_uri")
                    await SocketLink(socket, bot.inbox, journal, confirms=True).serve(
                        bot.links, preferred=True
                    )
            except (aiohttp.ClientError, OSError) as error:
                if last_problem != (last_problem := f"cannot reach onebot_ws_uri: {error}"):
                    journal.record("error", "", last_problem)
            await asyncio.sleep(_RECONNECT_SECONDS)

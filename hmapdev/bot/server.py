"""The OneBot endpoint: `POST /event`, the WebSocket `/ws` and `GET /health`."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

import aiohttp
from aiohttp import web

from hmapdev import __version__
from hmapdev.bot import events
from hmapdev.bot.inbox import OverloadedError
from hmapdev.bot.sockets import SocketLink
from hmapdev.runtime import codec
from hmapdev.runtime.network import Address
from hmapdev.runtime.serving import json_response, listening
from homeagent.onebot import auth

if TYPE_CHECKING:
    from hmapdev.bot.hub import Chat

MAX_EVENT = 1 << 20
# The answers to some actions, such as a member list, are far larger than any event.
MAX_SOCKET_FRAME = 16 << 20

_RECONNECT_SECONDS = 3


def _unauthorized() -> web.Response:
    return json_response({"status": "unauthorized"}, 401)


def _error(message: str, status: int) -> web.Response:
    return json_response({"error": message}, status)


class Endpoint:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._started = time.monotonic()
        self._request_count = 0
        self._stopping = False
        # Each open socket, and the token that it gave.
        self._sockets: dict[web.WebSocketResponse, str] = {}
        chat.settings.watchers.append(self._drop_stale_sockets)

    @asynccontextmanager
    async def listening(self, address: Address) -> AsyncIterator[Address]:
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
                await self._chat.stop()
                closing = [socket.close(code=1001) for socket in self._sockets]
                await asyncio.gather(*closing)

    @property
    def _token(self) -> str:
        return self._chat.settings.secrets.inbound_token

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
            event = events.normalised(codec.loads_event(body), cq=is_qq)
        except (ValueError, RecursionError):
            return _error("Invalid JSON", 400)
        except events.BadEventError as error:
            return _error(error.message, 400)
        try:
            if is_qq and headers.get("X-XiaoQing-Response-Mode") != "actions":
                self._chat.inbox.accept(event)
                return json_response({})
            return json_response({"actions": await self._chat.inbox.answer(event)})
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
        link = SocketLink(self._chat, socket, confirms=bool(account or role), account=account)
        self._sockets[socket] = token
        try:
            await link.serve(takes_actions=role != "Event")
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
                "plugins_loaded": sum(plugin["running"] for plugin in self._chat.plugins()),
                "active_sessions": self._chat.sessions.count(),
                "pending_jobs": self._chat.inbox.pending,
            }
        )

    def _drop_stale_sockets(self) -> None:
        for socket, token in self._sockets.items():
            if token != self._token:
                self._chat.tasks.start(socket.close(code=1008))


async def stay_connected(chat: "Chat", uri: str) -> None:
    """Hold a socket open to a QQ client that is itself the server."""
    last_problem = ""
    async with aiohttp.ClientSession() as session:
        while True:
            token = chat.settings.secrets.onebot_token
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            try:
                async with session.ws_connect(
                    uri, headers=headers, heartbeat=60, max_msg_size=MAX_SOCKET_FRAME
                ) as socket:
                    last_problem = ""
                    chat.journal.record("status", "", "connected to onebot_ws_uri")
                    await SocketLink(chat, socket, confirms=True).serve(preferred=True)
            except (aiohttp.ClientError, OSError) as error:
                if last_problem != (last_problem := f"cannot reach onebot_ws_uri: {error}"):
                    chat.journal.record("error", "", last_problem)
            await asyncio.sleep(_RECONNECT_SECONDS)

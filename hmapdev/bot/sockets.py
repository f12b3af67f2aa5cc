"""A WebSocket that brings events in and takes actions out, whichever side opened it."""

import asyncio
import itertools
from contextlib import suppress
from typing import Any

from aiohttp import ClientWebSocketResponse, WSMsgType, web

from hmapdev.bot import events
from hmapdev.bot.inbox import Inbox
from hmapdev.bot.links import Links
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.journal import Journal
from homeagent.onebot import results
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

ANSWER_SECONDS = 30

WebSocket = web.WebSocketResponse | ClientWebSocketResponse


class SocketLink:
    """A QQ client `confirms` by `echo`. Any other client gets bare actions."""

    def __init__(
        self,
        socket: WebSocket,
        inbox: Inbox,
        journal: Journal,
        *,
        confirms: bool,
        account: str = "",
    ) -> None:
        self.account, self.confirms = account, confirms
        self._inbox = inbox
        self._journal = journal
        self._socket = socket
        self._echoes = itertools.count(1)
        self._waiting: dict[str, asyncio.Future[x.Sent]] = {}

    async def serve(self, links: Links | None, *, preferred: bool = False) -> None:
        """Until the socket closes, take its events, and be one of `links`."""
        if links:
            links.add(self, preferred=preferred)
        try:
            async for frame in self._socket:
                if frame.type is WSMsgType.TEXT:
                    await self._receive(frame.data)
        finally:
            if links:
                links.remove(self)
            for waiter in self._waiting.values():
                if not waiter.done():
                    waiter.set_result({"status": "unconfirmed", "error": "the socket closed"})

    async def send(self, action: Json) -> x.Sent:
        if self._socket.closed:
            return {"status": "failed", "error": "the socket is closed"}
        echo = str(next(self._echoes))
        self._waiting[echo] = waiter = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                frame = action | {"echo": echo} if self.confirms else action
                await self._socket.send_str(codec.as_text(frame))
                return await waiter if self.confirms else {"status": "sent"}
        except (TimeoutError, ConnectionError) as error:
            return {"status": "unconfirmed", "error": str(error) or "there was no answer in time"}
        finally:
            del self._waiting[echo]

    async def _receive(self, text: str) -> None:
        try:
            frame: Any = codec.loads_event(text)
        except (ValueError, RecursionError):
            return
        if self.confirms and isinstance(frame, dict) and "post_type" not in frame:
            waiter = self._waiting.get(str(frame.get("echo")))
            if waiter and not waiter.done():
                waiter.set_result(results.of_answer(frame))
            return
        try:
            self._inbox.accept(events.read(frame, cq=self.confirms), self)
        except CallError as error:
            if self.confirms:
                # It would take anything that we wrote for an action.
                self._journal.record("error", "", f"dropped an event: {error}")
            else:
                with suppress(ConnectionError):
                    await self._socket.send_str(codec.as_text({"error": error.message}))

"""A WebSocket that brings events in and takes actions out, whichever side opened it."""

import asyncio
import itertools
from contextlib import suppress
from typing import Any

from aiohttp import ClientWebSocketResponse, WSCloseCode, WSMessage, WSMsgType, web

from hmapdev.bot import events
from hmapdev.bot.complaints import Complaints
from hmapdev.bot.inbox import Inbox
from hmapdev.bot.outgoing import failed
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from homeagent.onebot import results
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

ANSWER_SECONDS = 30
# NapCat's own limit. It ends the connection on a larger frame.
MAX_FRAME = 50 << 20
# aiohttp refuses a frame that is as large as its limit.
RECEIVE_LIMIT = MAX_FRAME + 1
HEARTBEAT_SECONDS = 60

WebSocket = web.WebSocketResponse | ClientWebSocketResponse


def decoded(frame: WSMessage) -> Any:
    """None unless the frame is JSON."""
    if frame.type is WSMsgType.TEXT:
        with suppress(ValueError, RecursionError):
            return codec.loads_event(frame.data)
    return None


class SocketLink:
    """A QQ client `confirms` by `echo`. Any other client gets bare actions."""

    def __init__(
        self,
        socket: WebSocket,
        inbox: Inbox,
        complaints: Complaints,
        *,
        confirms: bool,
        account: str,
    ) -> None:
        self.account, self.confirms = account, confirms
        self._socket = socket
        self._inbox = inbox
        self._complaints = complaints
        self._echoes = itertools.count(1)
        self._waiting: dict[str, asyncio.Future[x.Sent]] = {}

    @property
    def closed(self) -> bool:
        return self._socket.closed

    async def serve(self) -> None:
        """Take frames until the socket closes."""
        try:
            async for frame in self._socket:
                await self.take(frame)
        finally:
            for waiter in self._waiting.values():
                if not waiter.done():
                    waiter.set_result({"status": "unconfirmed", "error": "the socket closed"})

    async def send(self, action: Json) -> x.Sent:
        if self.closed:
            return failed("the socket is closed")
        echo = str(next(self._echoes))
        frame = codec.dumps(action | {"echo": echo} if self.confirms else action)
        if len(frame) > MAX_FRAME:
            return failed(f"it is over the {MAX_FRAME >> 20} MiB that a QQ client takes at once")
        self._waiting[echo] = waiter = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._socket.send_frame(frame, WSMsgType.TEXT)
                return await waiter if self.confirms else {"status": "sent"}
        except (TimeoutError, ConnectionError) as error:
            return {"status": "unconfirmed", "error": str(error) or "there was no answer in time"}
        finally:
            del self._waiting[echo]

    async def take(self, frame: WSMessage) -> None:
        if frame.type is WSMsgType.ERROR:
            self._complaints.make(f"a OneBot socket broke: {_cause(frame.data)}")
        elif (given := decoded(frame)) is None:
            self._complaints.make("ignored a frame from a OneBot client that is not JSON text")
        elif self.confirms and isinstance(given, dict) and "post_type" not in given:
            waiter = self._waiting.get(str(given.get("echo")))
            if waiter and not waiter.done():
                waiter.set_result(results.of_answer(given))
        else:
            await self._take_event(given)

    async def _take_event(self, given: Any) -> None:
        try:
            self._inbox.accept(events.read(given, cq=self.confirms), self)
        except CallError as error:
            if self.confirms:
                # It would take anything that we wrote for an action.
                self._complaints.make(f"dropped an event: {error}")
            else:
                with suppress(ConnectionError):
                    await self._socket.send_str(codec.as_text({"error": error.message}))


def _cause(error: BaseException) -> str:
    if getattr(error, "code", None) == WSCloseCode.MESSAGE_TOO_BIG:
        return f"a frame was over {MAX_FRAME >> 20} MiB"
    return str(error) or type(error).__name__

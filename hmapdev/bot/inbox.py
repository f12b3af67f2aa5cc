"""Admit events, and keep those of one user in one chat in order."""

import asyncio
import traceback
from typing import TYPE_CHECKING

from hmapdev.bot import events
from hmapdev.bot.dispatcher import Dispatch
from hmapdev.bot.requests import Link, Request
from hmapdev.bot.sessions import Key
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.methods import method, serving
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    from hmapdev.bot.hub import Chat


class OverloadedError(CallError):
    def __init__(self) -> None:
        super().__init__("Inbound event queue overloaded")


class _Line:
    """The events of one user in one chat that are being handled or waiting."""

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.length = 0


class Inbox:
    def __init__(self, chat: "Chat") -> None:
        self.pending = 0
        self._chat = chat
        self._duplicates = events.Duplicates()
        self._lines: dict[Key, _Line] = {}
        self._places = asyncio.Semaphore(chat.settings.config.max_concurrency)

    @property
    def full(self) -> bool:
        config = self._chat.settings.config
        return self.pending >= config.inbound_ws_max_workers + config.ws_queue_size

    def _admit(self, event: Json) -> bool:
        """Whether a normalised event is to be handled. If so, `_handle` must follow."""
        if event["post_type"] != "message" or event["user_id"] == event.get("self_id"):
            return False
        # Before the check for duplicates, so that the sender can try again.
        if self.full:
            raise OverloadedError
        if self._duplicates.check(event):
            return False
        self.pending += 1
        return True

    async def answer(self, event: Json) -> list[Json]:
        """Handle an event, and give the actions for its sender to carry out."""
        actions: list[Json] = []
        if self._admit(event):
            await self._handle(event, actions, None)
        return actions

    def accept(self, event: Json, link: Link | None = None) -> bool:
        """Handle an event in the background, sending the replies."""
        if admitted := self._admit(event):
            self._chat.tasks.start(self._handle(event, None, link))
        return admitted

    @method(x.RECEIVE.name)
    def receive(self, params: x.Received) -> bool:
        return self.accept(events.normalised(params["event"], any_ids=True))

    async def _handle(self, event: Json, collected: list[Json] | None, link: Link | None) -> None:
        serving.set(None)
        chat, key = self._chat, (event["user_id"], event["group_id"])
        request = Request(chat.context_of(event), collected, link)
        line = self._lines.get(key) or self._lines.setdefault(key, _Line())
        line.length += 1
        try:
            async with line.turn, self._places:
                chat.requests[request.id] = request
                await Dispatch(chat, request).run()
        except Exception as error:
            chat.journal.record("error", "", "".join(traceback.format_exception(error)))
            if collected is not None:
                raise
        finally:
            self.pending -= 1
            chat.requests.pop(request.id, None)
            request.collected = None
            line.length -= 1
            if not line.length:
                del self._lines[key]

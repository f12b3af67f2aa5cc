"""Admit events, within each user's share, and keep those of one user in one chat in order."""

import asyncio
import traceback

from hmapdev.bot import events, trace
from hmapdev.bot.admins import Admins
from hmapdev.bot.dispatcher import Dispatcher
from hmapdev.bot.events import Event, MessageEvent, Speaker
from hmapdev.bot.links import Link
from hmapdev.bot.policy import Interceptor
from hmapdev.bot.requests import OpenRequests, Request
from hmapdev.bot.transcript import any_simulated
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.services.methods import method, serving
from hmapdev.runtime.services.settings import Settings
from hmapdev.runtime.tasks import Tasks
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

# One user's events that may be waiting, in all chats. It is never over half of the whole queue.
USER_SHARE = 100


class OverloadedError(CallError):
    def __init__(self, hint: str = "") -> None:
        super().__init__("Inbound event queue overloaded", hint=hint)


class _Line:
    """The events of one user in one chat that are being handled or waiting."""

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.length = 0


class Inbox:
    def __init__(
        self,
        settings: Settings,
        admins: Admins,
        requests: OpenRequests,
        interceptor: Interceptor,
        dispatcher: Dispatcher,
        tasks: Tasks,
        journal: Journal,
    ) -> None:
        self.pending = 0
        self._settings = settings
        self._admins = admins
        self._requests = requests
        self._interceptor = interceptor
        self._dispatcher = dispatcher
        self._tasks = tasks
        self._journal = journal
        self._duplicates = events.Duplicates()
        # Without the platform, so that a session's ids mean one speaker at a time.
        self._lines: dict[tuple[x.Id, x.Id | None], _Line] = {}
        self._shares: dict[tuple[str, x.Id], int] = {}
        self._places = asyncio.Semaphore(settings.config.max_concurrency)

    async def answer(self, event: Event | None) -> list[Json]:
        """Handle an event, and give the actions for its sender to carry out."""
        actions: list[Json] = []
        if event:
            _require_real(event)
            await self.handle(event, Request(self.context_for(event), collected=actions))
        return actions

    def accept(self, event: Event | None, link: Link | None = None) -> bool:
        """Handle an event in the background, sending the replies. Tell whether it will be."""
        if not event:
            return False
        _require_real(event)
        if admitted := self._admit(event):
            self._tasks.start(self._handle(event, Request(self.context_for(event), link=link)))
        return admitted

    async def handle(self, event: Event, request: Request) -> None:
        if self._admit(event):
            await self._handle(event, request)

    @method(x.RECEIVE.name)
    def receive(self, params: x.Received) -> bool:
        return self.accept(events.read(params["event"], any_ids=True))

    def context_for(self, event: Event) -> x.Context:
        role = event.role if isinstance(event, MessageEvent) else "unknown"
        is_admin = event.speaker in self._admins
        return x.Context(kind="user", event=event.payload, is_admin=is_admin, group_role=role)

    def _admit(self, event: Event) -> bool:
        """Whether an event is to be handled. If so, `_handle` must follow."""
        if isinstance(event, MessageEvent) and event.speaker.user_id == event.self_id:
            return False
        config, user = self._settings.config, _user(event.speaker)
        capacity = config.inbound_ws_max_workers + config.ws_queue_size
        # Before the check for duplicates, so that the sender can try again.
        if self.pending >= capacity:
            raise OverloadedError
        share = self._shares.get(user, 0)
        if share >= min(USER_SHARE, capacity // 2):
            raise OverloadedError(f"User {event.speaker.user_id} has too many events waiting.")
        if isinstance(event, MessageEvent) and self._duplicates.check(event):
            return False
        self.pending += 1
        self._shares[user] = share + 1
        return True

    async def _handle(self, received: Event, request: Request) -> None:
        serving.set(None)
        trace.current.set(request.trace)
        self._requests[request.id] = request
        try:
            if event := await self._interceptor.receive(request, received):
                await self._dispatch_in_order(event, request)
        except Exception as error:
            self._journal.record("error", "", "".join(traceback.format_exception(error)))
            if request.collected is not None:
                raise
        finally:
            self._requests.pop(request.id, None)
            request.collected = None
            self.pending -= 1
            user = _user(received.speaker)
            self._shares[user] -= 1
            if not self._shares[user]:
                del self._shares[user]

    async def _dispatch_in_order(self, event: Event, request: Request) -> None:
        ids = event.speaker.user_id, event.speaker.group_id
        if ids not in self._lines:
            self._lines[ids] = _Line()
        line = self._lines[ids]
        line.length += 1
        try:
            async with line.turn, self._places:
                await self._dispatcher.handle(request, event)
        finally:
            line.length -= 1
            if not line.length:
                del self._lines[ids]


def _require_real(event: Event) -> None:
    if any_simulated((event.speaker.user_id, event.speaker.group_id)):
        raise events.BadEventError("That id is kept for simulated users")


def _user(speaker: Speaker) -> tuple[str, x.Id]:
    return speaker.platform, speaker.user_id

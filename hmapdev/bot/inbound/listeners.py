"""Give whole events to the plugins that observe them, or that listen and may answer."""

import asyncio

from hmapdev.bot.messages import trace
from hmapdev.bot.messages.events import Event, NoticeEvent
from hmapdev.bot.messages.requests import Request
from hmapdev.bot.outbound.replier import Replier
from hmapdev.bot.pipeline import Heard
from hmapdev.bot.plugins.directory import Directory, Owned
from hmapdev.bot.plugins.invoker import Invoker
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.tasks import Tasks
from homeagent.wire import extensions as x


class Listeners:
    """The event may not be meant for the bot at all, so a failure goes only to the log."""

    def __init__(
        self, directory: Directory, invoker: Invoker, replier: Replier, tasks: Tasks
    ) -> None:
        self._directory = directory
        self._invoker = invoker
        self._replier = replier
        self._tasks = tasks

    async def show_to_observers(self, request: Request, event: Event) -> None:
        if self._directory.observers and (observers := _wanting(event, self._directory.observers)):
            for observer in observers:
                self._tasks.start(self._show(request, observer))
            await asyncio.sleep(0)  # So that they are called ahead of whoever answers.

    async def offer_message(self, heard: Heard) -> bool:
        for listener in _wanting(heard.message, self._directory.listeners):
            if heard.is_answered:
                break
            if (name := listener.slot.name) in heard.off:
                trace.stopped("rule", f"{name} is off in this group", name)
                continue
            replies = heard.request.replies
            if await self._offer(heard.request, heard.message, listener):
                return True
            heard.is_answered = heard.request.replies > replies
        return False

    async def announce(self, request: Request, notice: NoticeEvent) -> None:
        for listener in _wanting(notice, self._directory.listeners):
            await self._offer(request, notice, listener)

    async def _show(self, request: Request, observer: Owned[x.Listener]) -> None:
        slot, item = observer
        try:
            await self._invoker.in_turn(slot, item["handler"], request.context, {})
        except CallError as error:
            self._replier.record_failure(request, slot.name, error)

    async def _offer(self, request: Request, event: Event, listener: Owned[x.Listener]) -> bool:
        (slot, item), speaker = listener, event.speaker
        try:
            outcome = await self._replier.ask(request, slot, item["handler"], {})
            if speaker.group_id or speaker.user_id:
                await self._replier.relay(request, speaker, slot.name, outcome.get("reply"))
        except CallError as error:
            self._replier.record_failure(request, slot.name, error)
            return False
        return not outcome.get("declined")


def _wanting(event: Event, listeners: list[Owned[x.Listener]]) -> list[Owned[x.Listener]]:
    return [listener for listener in listeners if event.is_of(listener.item["name"])]

"""Admit an event, and take it through the pipeline."""

from collections import OrderedDict
from weakref import WeakKeyDictionary

from msgspec import Struct

from hmapdev.bot.config import BotSettings
from hmapdev.bot.inbound.backlog import Backlog
from hmapdev.bot.inbound.lines import Lines, Turn
from hmapdev.bot.links.habits import Habits
from hmapdev.bot.messages import trace
from hmapdev.bot.messages.addressing import wording_of
from hmapdev.bot.messages.events import BadEventError, Event, MessageEvent
from hmapdev.bot.messages.requests import Link, OpenRequests, Request, resume
from hmapdev.bot.messages.simulated import any_simulated
from hmapdev.bot.pipeline import Heard, Pipeline, wrapped
from hmapdev.bot.plugins.metrics import Metrics
from hmapdev.bot.plugins.sessions import Sessions
from hmapdev.bot.rules.access import Access
from hmapdev.bot.rules.admins import Admins
from hmapdev.runtime.errors import OverloadedError
from hmapdev.runtime.services.methods import serving
from hmapdev.runtime.tasks import Tasks
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

REMEMBERED_IDS = 20_000

_UNADDRESSED = "it does not address the bot, and no pattern or listener took it"


class _Admitted(Struct):
    event: Event
    request: Request
    size: int
    backlog: Backlog
    turn: Turn


class Inbox:
    def __init__(
        self,
        pipeline: Pipeline,
        settings: BotSettings,
        admins: Admins,
        access: Access,
        sessions: Sessions,
        requests: OpenRequests,
        metrics: Metrics,
        habits: Habits,
        tasks: Tasks,
    ) -> None:
        self.pending = 0
        self._pipeline = pipeline
        self._settings = settings
        self._admins = admins
        self._access = access
        self._sessions = sessions
        self._requests = requests
        self._metrics = metrics
        self._habits = habits
        self._tasks = tasks
        self._seen: OrderedDict[int, None] = OrderedDict()
        # By socket. What comes in any other way is filed under the inbox itself.
        self._backlogs: WeakKeyDictionary[object, Backlog] = WeakKeyDictionary()
        self._hook_lines, self._answer_lines = Lines(), Lines()

    async def accept(self, event: Event, size: int, link: Link | None = None) -> bool:
        _require_real(event)
        admitted = await self._admit(event, Request(self.context_for(event), link=link), size)
        if admitted:
            self._tasks.start(self._handle(admitted))
        return admitted is not None

    async def answer(self, event: Event, size: int) -> list[Json]:
        _require_real(event)
        actions: list[Json] = []
        await self.handle(event, Request(self.context_for(event), collected=actions), size)
        return actions

    async def handle(self, event: Event, request: Request, size: int = 0) -> None:
        if admitted := await self._admit(event, request, size):
            await self._handle(admitted)

    def overhear(self, event: Json) -> None:
        self._habits.is_replay(event)

    def context_for(self, event: Event) -> x.Context:
        role = event.role if isinstance(event, MessageEvent) else "unknown"
        is_admin = event.speaker in self._admins
        return {"kind": "user", "event": event.payload, "is_admin": is_admin, "group_role": role}

    async def _admit(self, event: Event, request: Request, size: int) -> _Admitted | None:
        """Give the event its place in its speaker's line. `_handle` must follow."""
        if isinstance(event, MessageEvent) and event.speaker.user_id == event.self_id:
            return None
        backlog = self._backlog(request.link or self)
        try:
            await backlog.add(event.speaker.user_id, size)
        except OverloadedError:
            self._metrics.dropped["events"] += 1
            raise
        # Only now, so that the sender of an event that was refused can try again.
        is_replay = not request.is_simulated and self._habits.is_replay(event.payload)
        if is_replay or (isinstance(event, MessageEvent) and self._is_duplicate(event)):
            backlog.remove(event.speaker.user_id, size)
            return None
        self.pending += 1
        return _Admitted(event, request, size, backlog, self._answer_lines.join(event.speaker))

    def _backlog(self, source: object) -> Backlog:
        backlog = self._backlogs.get(source)
        if backlog is None:
            config = self._settings.config
            capacity = config.inbound_ws_max_workers + config.ws_queue_size
            backlog = self._backlogs[source] = Backlog(capacity)
        return backlog

    def _is_duplicate(self, message: MessageEvent) -> bool:
        identity = message.payload.get("dedupe_key") or message.payload.get("message_id")
        if identity is None:
            return False
        # As text, since it may be any JSON; and as a hash, since it may be long.
        key = hash((message.speaker, message.self_id, str(identity)))
        is_duplicate = key in self._seen
        self._seen[key] = None
        if len(self._seen) > REMEMBERED_IDS:
            self._seen.popitem(last=False)
        return is_duplicate

    async def _handle(self, admitted: _Admitted) -> None:
        received, request, turn = admitted.event, admitted.request, admitted.turn
        serving.set(None)
        request.speaker, self._requests[request.id] = received.speaker, request
        resume(self._requests, request.id)
        try:
            if event := await self._prepare(request, received):
                await turn
                await self._answer(request, event)
        finally:
            del self._requests[request.id]
            request.collected = None
            self.pending -= 1
            self._answer_lines.leave(received.speaker, turn)
            admitted.backlog.remove(received.speaker.user_id, admitted.size)

    async def _prepare(self, request: Request, event: Event) -> Event | None:
        """The steps that do not wait for the speaker's earlier messages to be answered."""
        for rule in self._pipeline.rules:
            if reason := rule(request, event):
                trace.stopped("rule", reason)
                return None
        passed = await self._pass_hooks(request, event) if self._pipeline.hooks else event
        if passed:
            for observer in self._pipeline.observers:
                await observer(request, passed)
        return passed

    async def _pass_hooks(self, request: Request, received: Event) -> Event | None:
        request.in_order = turn = self._hook_lines.join(received.speaker)
        try:
            event: Event | None = received
            for hook in self._pipeline.hooks:
                event = event and await hook(request, event)
            if event:
                await turn
            return event
        finally:
            self._hook_lines.leave(received.speaker, turn)

    async def _answer(self, request: Request, event: Event) -> None:
        pipeline = self._pipeline
        self._sessions.attend(event.speaker, request)
        try:
            if not isinstance(event, MessageEvent):
                for announce in pipeline.notices:
                    await announce(request, event)
                return
            off = self._access.off_for(event.payload)
            heard = Heard(request, event, wording_of(event, self._settings.config), off)
            is_taken = await wrapped(pipeline.offer, pipeline.brakes)(heard)
            if not (is_taken or heard.is_for_bot or heard.is_answered):
                trace.stopped("unaddressed", _UNADDRESSED)
        finally:
            self._sessions.dismiss(event.speaker)


def _require_real(event: Event) -> None:
    if any_simulated((event.speaker.user_id, event.speaker.group_id)):
        raise BadEventError("That id is kept for simulated users")

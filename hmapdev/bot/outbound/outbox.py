"""Everything that is sent: through the pipeline, split if long, and out by exactly one way."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from hmapdev.bot.config import QQ
from hmapdev.bot.links.accounts import Accounts, chat_of
from hmapdev.bot.links.complaints import Complaints
from hmapdev.bot.links.gateways import Gateways
from hmapdev.bot.links.routing import Links
from hmapdev.bot.links.simulated.transcript import Transcript, is_simulated_request
from hmapdev.bot.messages import trace
from hmapdev.bot.messages.outgoing import (
    ROUTE_KEYS,
    SEND_ACTIONS,
    Outgoing,
    Sending,
    failed,
    is_query,
    recipient,
)
from hmapdev.bot.messages.requests import OpenRequests, Request, context_of, resume
from hmapdev.bot.messages.simulated import any_simulated
from hmapdev.bot.outbound import attachments, forms
from hmapdev.bot.pipeline import Pipeline, wrapped
from hmapdev.bot.plugins.directory import Owned
from hmapdev.bot.rules.guard import Guard
from hmapdev.bot.rules.rights import MODERATOR, speaks
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.process.timeouts import Pause
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.supervise.supervisor import Supervisor
from hmapdev.runtime.tasks import Tasks
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json

CHUNK_PAUSE_SECONDS = 0.3
MAX_COLLECTED = 10_000

# A plugin that is still starting this long after a send is waiting for that send.
_START_SECONDS = 0.25


class _Way(Struct, frozen=True):
    """What decides where an action goes."""

    route: Json
    request: Request | None
    is_simulated: bool
    # Set if the action must wait its turn.
    push: Sending | None = None

    @property
    def account(self) -> str:
        return str(self.route.get("self_id") or "")

    @property
    def collected(self) -> list[Json] | None:
        return self.request.collected if self.request else None


def _way_of(send: x.Send, request: Request | None) -> _Way:
    event, params = context_of(request).get("event", {}), send["params"]
    route = send.get("route") or {key: event[key] for key in ROUTE_KEYS if key in event}
    if request and is_simulated_request(request.id):
        return _Way(route, request, is_simulated=True)
    if "route" in send and _goes_elsewhere(route, event):
        request = None
    if request and send.get("at_once"):
        request = replace(request, collected=None)
    ids = params.get("user_id"), params.get("group_id"), params.get("message_id")
    return _Way(route, request, any_simulated((*ids, route.get("self_id"))))


def _goes_elsewhere(route: Json, event: Json) -> bool:
    """Whether it is for another platform or account than the message being answered."""
    ours, its = Address.of(route), Address.of(event)
    return ours.platform != its.platform or ours.account_id not in ("", its.account_id)


class Outbox:
    def __init__(
        self,
        pipeline: Pipeline,
        supervisor: Supervisor,
        guard: Guard,
        accounts: Accounts,
        links: Links,
        gateways: Gateways,
        transcript: Transcript,
        requests: OpenRequests,
        tasks: Tasks,
    ) -> None:
        # Given a plugin's name, and each confirmed message that it sent of its own accord.
        self.watchers: list[Callable[[str, Outgoing], None]] = []
        # Told of each message that has left for a real chat.
        self.counters: list[Callable[[], None]] = []
        self._pipeline = pipeline
        self._supervisor = supervisor
        self._guard = guard
        self._accounts = accounts
        self._links = links
        self._gateways = gateways
        self._transcript = transcript
        self._requests = requests
        self._tasks = tasks
        # All that waits for one client fails together.
        self._complaints = Complaints(supervisor.journal, repeat_after_seconds=1)

    @method(x.SEND.name)
    async def send_for_plugin(self, caller: PluginProcess, params: x.Send) -> x.Sent:
        request_id = params.get("request_id", "")
        request = resume(self._requests, request_id)
        self._guard.require_for_action(caller.name, params["action"], params["params"])
        if request and caller.name in request.serving and not is_query(params["action"]):
            request.replies += 1
        elif not request and is_simulated_request(request_id):
            request = Request(context_of(None), id=request_id)
        sending = self._send(
            params, request, caller.name, caller, is_watched=not params.get("unwatched")
        )
        if self._is_starting(caller) and self._links.seconds_expected(""):
            return await self._send_at_start(caller, self._tasks.start(sending))
        return await sending

    def send(self, send: x.Send, request: Request | None, plugin: str) -> Awaitable[x.Sent]:
        """Send a reply. `plugin` is the one that wrote it, if any did."""
        slot = self._supervisor.slots.get(plugin)
        author = (slot.starting or slot.process) if slot else None
        is_from_job = context_of(request)["kind"] == "schedule"
        return self._send(send, request, plugin, author, is_watched=is_from_job)

    def _is_starting(self, process: PluginProcess) -> bool:
        slot = self._supervisor.slots.get(process.name)
        return slot is not None and slot.starting is process

    async def _send_at_start(self, caller: PluginProcess, sending: asyncio.Task[x.Sent]) -> x.Sent:
        """A client is listened for only once the plugins have started, so a start cannot wait."""
        while True:
            await asyncio.wait([sending], timeout=_START_SECONDS)
            if sending.done() or not self._is_starting(caller):
                return await sending
            if self._links.held:
                return {"status": "unconfirmed", "error": "it will go once a QQ client connects"}

    async def _send(
        self,
        send: x.Send,
        request: Request | None,
        plugin: str,
        author: PluginProcess | None,
        is_watched: bool,
    ) -> x.Sent:
        way, name = _way_of(send, request), send["action"]
        if leaves := not self._stays_here(way):
            way = await self._with_account(way, send)
        to = recipient(name, send["params"], way.route.get("platform") or QQ)
        pause = request.pause if request else author.link.pause if author else Pause()
        sending = Sending(plugin, name, to, way.account, request, pause)
        sending.message_id = None if way.is_simulated else send["params"].get("message_id")
        sending.is_push = leaves and not sending.is_answer and speaks(name)
        if refusal := await self._refusal(sending):
            return refusal
        if sending.is_push:
            way = replace(way, push=sending)
        if name not in SEND_ACTIONS:
            params = forms.tidied(name, send["params"])
            if not is_query(name):
                await self._attach(params, author, way)
            return await self._carry({"action": name, "params": params}, way)
        outgoing = Outgoing.of(send, way.route)
        if not forms.is_short_text(outgoing.segments):
            if author and _commands_in(outgoing):
                self._guard.require(author.name, "a command to a gateway", MODERATOR)
            await self._attach(outgoing.segments, author, way)
        deliver = wrapped(partial(self._deliver, way, outgoing), self._pipeline.send_hooks)
        sent = await deliver(outgoing, context_of(way.request))
        if is_watched and author and way.collected is None and sent["status"] == "sent":
            for watcher in self.watchers:
                watcher(author.name, outgoing)
        return sent

    async def _refusal(self, sending: Sending) -> x.Sent | None:
        for rule in self._pipeline.send_rules:
            if reason := await rule(sending):
                is_braked = sending.request and reason == sending.request.braked
                trace.stopped("limit" if is_braked else "rule", reason, sending.plugin)
                return failed(reason)
        return None

    def _stays_here(self, way: _Way) -> bool:
        return way.is_simulated or self._transcript.takes_all or way.collected is not None

    async def _paced(self, way: _Way, carry: Callable[[], Awaitable[x.Sent]]) -> x.Sent:
        if not way.push:
            return await carry()

        async def if_still_allowed(sending: Sending) -> x.Sent:
            plugin, slots = sending.plugin, self._supervisor.slots
            if plugin and (plugin not in slots or self._supervisor.is_disabled(plugin)):
                self._complaints.make(reason := f"{plugin} was stopped with pushes still unsent")
                return failed(reason)
            return await self._refusal(sending) or await carry()

        return await wrapped(if_still_allowed, self._pipeline.pace)(way.push)

    async def _with_account(self, way: _Way, send: x.Send) -> _Way:
        """A reply goes back as its message came, and the rest by an account that knows the chat."""
        params, is_on_qq = send["params"], way.route.get("platform", QQ) == QQ
        if not is_on_qq or send.get("route", {}).get("self_id"):
            return way
        chat = chat_of(params, send["action"])
        if chat and chat == chat_of(context_of(way.request).get("event", {})):
            return way
        account = self._guard.sent.get(str(params.get("message_id")))
        if chat and not account:
            account = await self._accounts.choose(chat, way.account)
        return replace(way, route=way.route | {"self_id": account}) if account else way

    async def _attach(self, params: object, author: PluginProcess | None, way: _Way) -> None:
        if author:
            # A path says more than base64 to someone who is trying a plugin, or shares our disk.
            if way.is_simulated or self._transcript.takes_all:
                by_content = self._transcript.is_served
            else:
                by_content = way.collected is None
            await attachments.attach(params, author.access, by_content=by_content)
        elif attachments.local_files(params):
            raise CallError("only a running plugin can send a local file")

    async def _deliver(
        self, way: _Way, written: Outgoing, outgoing: Outgoing, context: x.Context
    ) -> x.Sent:
        if outgoing is not written:
            _require_harmless_edit(written, outgoing)
        if gateway := self._gateway(way):
            sent = await self._paced(way, partial(self._gateways.send, gateway, outgoing))
            self._noted(sent, way)
        elif forms.is_short_text(outgoing.segments):
            params = outgoing.params | {"message": outgoing.segments}
            sent = await self._carry({"action": outgoing.action, "params": params}, way)
        else:
            sent = await self._as_actions(outgoing, way)
        if sent["status"] != "failed":
            given = _message_id(sent)
            sent["data"] = {"message_id": outgoing.message_id if given is None else given}
            if not (way.is_simulated or self._transcript.takes_all):
                for count in self.counters:
                    count()
        return sent

    async def _as_actions(self, outgoing: Outgoing, way: _Way) -> x.Sent:
        """A message counts as sent only if every part of it was."""
        if any(segment["type"] == "custom" for segment in outgoing.segments):
            return failed("only a gateway can send a command or a custom message")
        sent = failed("the message is empty")
        doubt: x.Sent = {}
        for index, action in enumerate(forms.actions_for(outgoing)):
            if index and way.collected is None:
                await asyncio.sleep(CHUNK_PAUSE_SECONDS)
            sent = await self._carry(action, way)
            if sent["status"] == "failed":
                return sent
            if sent["status"] == "unconfirmed":
                doubt = sent
        return doubt or sent

    def _carry(self, action: Json, way: _Way) -> Awaitable[x.Sent]:
        if way.push:
            return self._paced(way, partial(self._carry_now, action, way))
        return self._carry_now(action, way)

    async def _carry_now(self, action: Json, way: _Way) -> x.Sent:
        request, collected, name = way.request, way.collected, action["action"]
        has_room = collected is not None and len(collected) < MAX_COLLECTED
        if (gateway := self._gateway(way)) and "actions" in gateway.item:
            sent = await self._gateways.act(gateway, action)
        elif not way.is_simulated and way.route.get("platform", QQ) != QQ:
            sent = failed(f"no gateway takes {name} for {way.route['platform']}")
        elif way.is_simulated or self._transcript.takes_all:
            sent = self._transcript.take(action, request, collected if has_room else None)
            if is_query(name):  # That it knows no such member or message is no fault of the bot's.
                return sent
        elif collected is not None and has_room and not (is_query(name) and self._links.can_ask):
            collected.append(action)
            return {"status": "sent"}
        else:
            sent = await self._links.carry(action, way.account, request.link if request else None)
        if sent["status"] != "sent":
            self._complaints.make(f"{name} {sent['status']}: {sent.get('error')}")
        return self._noted(sent, way) if name.startswith("send_") else sent

    def _gateway(self, way: _Way) -> Owned[x.Gateway] | None:
        if way.is_simulated or way.collected is not None or (way.request and way.request.link):
            return None
        return self._gateways.find(way.route)

    def _noted(self, sent: x.Sent, way: _Way) -> x.Sent:
        """So that any plugin may recall it."""
        if (message_id := _message_id(sent)) is not None:
            self._guard.sent[str(message_id)] = way.account
        return sent


def _message_id(sent: x.Sent) -> x.Id | None:
    data = sent.get("data")
    return data.get("message_id") if isinstance(data, dict) else None


def _commands_in(outgoing: Outgoing) -> x.Segments:
    """By these a gateway is asked to ban, kick or recall."""
    custom = (segment for segment in outgoing.segments if segment["type"] == "custom")
    return [segment for segment in custom if segment["data"].get("type") == "command"]


def _require_harmless_edit(written: Outgoing, edited: Outgoing) -> None:
    """What the author wrote has been checked against the author's rights, and no more."""
    if not attachments.local_files(edited.segments) <= attachments.local_files(written.segments):
        raise CallError("a hook can add a file to a message only by its content or URL")
    if any(command not in written.segments for command in _commands_in(edited)):
        raise CallError("a hook cannot add a command to a message")

"""Everything that is sent: past the interceptor, split if long, and out by exactly one way."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from hmapdev.bot import attachments, forms
from hmapdev.bot.directory import Directory, Owned
from hmapdev.bot.events import QQ
from hmapdev.bot.grants import Grants
from hmapdev.bot.invoker import Invoker
from hmapdev.bot.links import Links
from hmapdev.bot.outgoing import ROUTE_KEYS, SEND_ACTIONS, Outgoing, failed, is_query
from hmapdev.bot.policy import Interceptor
from hmapdev.bot.requests import OpenRequests, Request, context_of
from hmapdev.bot.transcript import REQUEST_PREFIX, Transcript, any_simulated
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError, CallTimeoutError
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.supervisor import Supervisor
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json

CHUNK_PAUSE_SECONDS = 0.3
MAX_COLLECTED = 10_000


def _goes_elsewhere(route: Json, event: Json) -> bool:
    """Whether it is for another platform or account than the message being answered."""
    ours, its = Address.of(route), Address.of(event)
    return ours.platform != its.platform or ours.account_id not in ("", its.account_id)


class _Way(Struct, frozen=True):
    """What decides where an action goes."""

    route: Json
    request: Request | None
    is_simulated: bool

    @property
    def collected(self) -> list[Json] | None:
        return self.request.collected if self.request else None


def _way_of(send: x.Send, request: Request | None) -> _Way:
    event, params = context_of(request).get("event", {}), send["params"]
    route = send.get("route") or {key: event[key] for key in ROUTE_KEYS if key in event}
    if request and request.id.startswith(REQUEST_PREFIX):
        return _Way(route, request, is_simulated=True)
    if "route" in send and _goes_elsewhere(route, event):
        request = None
    if request and send.get("at_once"):
        request = replace(request, collected=None)
    ids = params.get("user_id"), params.get("group_id"), params.get("message_id")
    return _Way(route, request, any_simulated((*ids, route.get("self_id"))))


class Outbox:
    def __init__(
        self,
        supervisor: Supervisor,
        grants: Grants,
        directory: Directory,
        invoker: Invoker,
        links: Links,
        transcript: Transcript,
        requests: OpenRequests,
        interceptor: Interceptor,
        journal: Journal,
    ) -> None:
        # Given a plugin's name, and each confirmed message that it sent of its own accord.
        self.watchers: list[Callable[[str, Outgoing], None]] = []
        # Whether the transcript may be read from elsewhere, where a path would show nothing.
        self.has_remote_reader = False
        self._supervisor = supervisor
        self._grants = grants
        self._directory = directory
        self._invoker = invoker
        self._links = links
        self._transcript = transcript
        self._requests = requests
        self._interceptor = interceptor
        self._journal = journal

    @method(x.SEND.name)
    async def send_for_plugin(self, caller: PluginProcess, params: x.Send) -> x.Sent:
        self._grants.require_for_action(caller.name, params["action"])
        request_id = params.get("request_id", "")
        request = self._requests.get(request_id)
        if not request and request_id.startswith(REQUEST_PREFIX):
            request = Request(context_of(None), id=request_id)
        return await self._send(params, request, caller, is_watched=not params.get("unwatched"))

    def send(self, send: x.Send, request: Request | None, plugin: str) -> Awaitable[x.Sent]:
        """`plugin` is the one that wrote it, if any did. Only its files can be sent."""
        slot = self._supervisor.slots.get(plugin)
        author = (slot.starting or slot.process) if slot else None
        is_from_job = context_of(request)["kind"] == "schedule"
        return self._send(send, request, author, is_watched=is_from_job)

    async def _send(
        self, send: x.Send, request: Request | None, author: PluginProcess | None, is_watched: bool
    ) -> x.Sent:
        way, name = _way_of(send, request), send["action"]
        if name not in SEND_ACTIONS:
            params = forms.tidied(name, send["params"])
            if not is_query(name):
                await self._attach(params, author, way)
            return await self._carry({"action": name, "params": params}, way)
        outgoing = Outgoing.of(send, way.route)
        if not forms.is_short_text(outgoing.segments):
            await self._attach(outgoing.segments, author, way)
        deliver = partial(self._deliver, way, outgoing)
        sent = await self._interceptor.send(outgoing, context_of(way.request), deliver)
        if is_watched and author and way.collected is None and sent["status"] == "sent":
            for watcher in self.watchers:
                watcher(author.name, outgoing)
        return sent

    async def _attach(self, params: object, author: PluginProcess | None, way: _Way) -> None:
        if author:
            # A path says more than base64 to someone who is trying a plugin, or shares our disk.
            is_read_here = self._links.stand_in and not self.has_remote_reader
            keeps_paths = way.collected is not None or is_read_here
            by_content = way.is_simulated or not keeps_paths
            await attachments.attach(params, author.access, by_content=by_content)
        elif attachments.local_files(params):
            raise CallError("only a running plugin can send a local file")

    async def _deliver(self, way: _Way, written: Outgoing, outgoing: Outgoing) -> x.Sent:
        if outgoing is not written and not (
            attachments.local_files(outgoing.segments) <= attachments.local_files(written.segments)
        ):
            raise CallError("a hook can add a file to a message only by its content or URL")
        if gateway := self._gateway(way):
            sent = await self._through(gateway, outgoing)
        elif forms.is_short_text(outgoing.segments):
            params = outgoing.params | {"message": outgoing.segments}
            sent = await self._carry({"action": outgoing.action, "params": params}, way)
        else:
            sent = await self._as_actions(outgoing, way)
        if sent["status"] != "failed":
            data = sent.get("data")
            given = data.get("message_id") if isinstance(data, dict) else None
            sent["data"] = {"message_id": outgoing.message_id if given is None else given}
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

    def _gateway(self, way: _Way) -> Owned[x.Gateway] | None:
        route, request = way.route, way.request
        if way.is_simulated or way.collected is not None or (request and request.link):
            return None
        wanted = {"platform": QQ} | {key: str(route[key]) for key in ROUTE_KEYS if route.get(key)}
        for gateway in self._directory.gateways:
            if all(gateway.item.get(key) in (None, "", value) for key, value in wanted.items()):
                return gateway
        return None

    async def _through(self, gateway: Owned[x.Gateway], outgoing: Outgoing) -> x.Sent:
        arguments = {"message": outgoing.as_event()}
        try:
            outcome = await self._invoker.at_once(
                gateway.slot, gateway.item["handler"], context_of(None), arguments
            )
            return {"status": "sent", **codec.checked(outcome.get("value"), x.Sent, "the gateway")}
        except CallTimeoutError as error:
            return {"status": "unconfirmed", "error": error.message}
        except CallError as error:
            return failed(error.message)

    async def _carry(self, action: Json, way: _Way) -> x.Sent:
        route, request, collected = way.route, way.request, way.collected
        name = action["action"]
        needs_answer = name not in SEND_ACTIONS and is_query(name) and self._links.can_ask
        if way.is_simulated:
            sent = self._transcript.take(action, request.id if request else "")
        elif route.get("platform", QQ) != QQ:
            sent = failed(f"no gateway takes {name} for {route['platform']}")
        elif collected is not None and len(collected) < MAX_COLLECTED and not needs_answer:
            collected.append(action)
            return {"status": "sent"}
        else:
            if self._links.stand_in:
                self._transcript.add("action", request_id="", **action)
            account = str(route.get("self_id") or "")
            sent = await self._links.carry(action, account, request.link if request else None)
        if sent["status"] != "sent":
            problem = f"{name} {sent['status']}: {sent.get('error')}"
            self._journal.record("error", "", problem)
        return sent

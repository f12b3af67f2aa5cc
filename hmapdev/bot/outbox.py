"""Everything that is sent: past the interceptor, split if long, and out by exactly one way."""

import asyncio
from functools import partial

from hmapdev.bot.directory import Directory, Owned
from hmapdev.bot.events import QQ
from hmapdev.bot.invoker import Invoker
from hmapdev.bot.links import Links
from hmapdev.bot.outgoing import ROUTE_KEYS, SEND_ACTIONS, Outgoing, failed
from hmapdev.bot.policy import Interceptor
from hmapdev.bot.requests import OpenRequests, Request, context_of
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError, CallTimeoutError
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json

CHUNK_PAUSE_SECONDS = 0.3
MAX_COLLECTED = 10_000


def _goes_elsewhere(route: Json, event: Json) -> bool:
    """Whether it is for another platform or account than the message being answered."""
    ours, its = Address.of(route), Address.of(event)
    return ours.platform != its.platform or ours.account_id not in ("", its.account_id)


def _for_onebot(segment: Json) -> Json:
    if segment["type"] == "emoji":
        return {"type": "image", "data": segment["data"] | {"sub_type": "emoji"}}
    return {"type": segment["type"], "data": segment["data"]}


def _forward(outgoing: Outgoing, nodes: x.Segments) -> Json:
    params = {key: value for key, value in outgoing.params.items() if key != "message"}
    action = f"send_{outgoing.chat_type}_forward_msg"
    return {"action": action, "params": params | {"messages": nodes}}


class Outbox:
    def __init__(
        self,
        directory: Directory,
        invoker: Invoker,
        links: Links,
        requests: OpenRequests,
        interceptor: Interceptor,
        journal: Journal,
    ) -> None:
        self._directory = directory
        self._invoker = invoker
        self._links = links
        self._requests = requests
        self._interceptor = interceptor
        self._journal = journal

    @method(x.SEND.name)
    async def send_for_plugin(self, caller: PluginProcess, params: x.Send) -> x.Sent:
        request = self._requests.get(params.get("request_id", ""))
        return await self.send(params, request, caller.name)

    async def send(self, send: x.Send, request: Request | None, plugin: str) -> x.Sent:
        """`plugin` is the one that wrote it, if any did."""
        event = context_of(request).get("event", {})
        route = send.get("route") or {key: event[key] for key in ROUTE_KEYS if key in event}
        if "route" in send and _goes_elsewhere(route, event):
            request = None
        if send["action"] not in SEND_ACTIONS:
            action = {"action": send["action"], "params": send["params"]}
            return await self._carry(action, route, request)
        deliver = partial(self._deliver, request)
        return await self._interceptor.send(Outgoing.of(send, route), context_of(request), deliver)

    async def _deliver(self, request: Request | None, outgoing: Outgoing) -> x.Sent:
        if gateway := self._gateway(outgoing.route, request):
            sent = await self._through(gateway, outgoing)
        else:
            sent = await self._as_actions(outgoing, request)
        if sent["status"] != "failed":
            data = sent.get("data")
            given = data.get("message_id") if isinstance(data, dict) else None
            sent["data"] = {"message_id": outgoing.message_id if given is None else given}
        return sent

    async def _as_actions(self, outgoing: Outgoing, request: Request | None) -> x.Sent:
        segments = list(map(_for_onebot, outgoing.segments))
        kinds = {segment["type"] for segment in segments}
        if "custom" in kinds:
            return failed("only a gateway can send a command or a custom message")
        if "node" in kinds:
            return await self._carry(_forward(outgoing, segments), outgoing.route, request)
        sent = failed("the message is empty")
        for index, chunk in enumerate(filter(None, messages.split(segments, x.MAX_TEXT_LENGTH))):
            if index and not (request and request.collected is not None):
                await asyncio.sleep(CHUNK_PAUSE_SECONDS)
            part = {"action": outgoing.action, "params": outgoing.params | {"message": chunk}}
            sent = await self._carry(part, outgoing.route, request)
            if sent["status"] == "failed":
                break
        return sent

    def _gateway(self, route: Json, request: Request | None) -> Owned[x.Gateway] | None:
        if request and (request.link or request.collected is not None):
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

    async def _carry(self, action: Json, route: Json, request: Request | None) -> x.Sent:
        if route.get("platform", QQ) != QQ:
            sent = failed(f"no gateway takes {action['action']} for {route['platform']}")
        elif request and request.collected is not None and len(request.collected) < MAX_COLLECTED:
            request.collected.append(action)
            return {"status": "sent"}
        else:
            account = str(route.get("self_id") or "")
            sent = await self._links.carry(action, account, request.link if request else None)
        if sent["status"] != "sent":
            problem = f"{action['action']} {sent['status']}: {sent.get('error')}"
            self._journal.record("error", "", problem)
        return sent

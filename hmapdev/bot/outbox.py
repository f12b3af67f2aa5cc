"""Everything that is sent: through the hooks, split if long, and out by exactly one way."""

import asyncio
import os
import time
from typing import TYPE_CHECKING

from hmapdev.bot.directory import Owned
from hmapdev.bot.requests import ROUTE_KEYS, SEND_ACTIONS, Link, Request
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError, CallTimeoutError
from hmapdev.runtime.services.methods import method
from homeagent.onebot import messages, results
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    from hmapdev.bot.hub import Chat

CHUNK_PAUSE_SECONDS = 0.3
MAX_COLLECTED = 10_000

_BEFORE_HOOKS = ("send_service.after_build_message", "send_service.before_send")
_AFTER_HOOK = "send_service.after_send"


def _failed(reason: str) -> x.Sent:
    return {"status": "failed", "error": reason}


def _goes_elsewhere(route: Json, event: Json) -> bool:
    """Whether it is for another platform or account than the message being answered."""
    ours, its = Address.of(route), Address.of(event)
    return ours.platform != its.platform or ours.account_id not in ("", its.account_id)


def _segments(message: object) -> x.Segments:
    """A string is text. OneBot would find CQ codes in it."""
    try:
        return (
            [messages.text(message)] if isinstance(message, str) else messages.segments_of(message)
        )
    except ValueError as error:
        raise CallError(f"cannot send this message: {error}") from None


def _for_onebot(segment: Json) -> Json:
    if segment["type"] == "emoji":
        return {"type": "image", "data": segment["data"] | {"sub_type": "emoji"}}
    return {"type": segment["type"], "data": segment["data"]}


def _forward(message: Json, nodes: x.Segments) -> Json:
    kind = message["message_type"]
    key = "group_id" if kind == "group" else "user_id"
    return {"action": f"send_{kind}_forward_msg", "params": {key: message[key], "messages": nodes}}


class Outbox:
    def __init__(self, chat: "Chat") -> None:
        # In order of preference.
        self.links: list[Link] = []
        self._chat = chat

    @method(x.SEND.name)
    async def send_for_plugin(self, params: x.Send) -> x.Sent:
        return await self.send(params, self._chat.requests.get(params.get("request_id", "")))

    async def send(self, send: x.Send, request: Request | None) -> x.Sent:
        event = request.context.get("event", {}) if request else {}
        route = send.get("route") or {key: event[key] for key in ROUTE_KEYS if key in event}
        if "route" in send and _goes_elsewhere(route, event):
            request = None
        action = {"action": send["action"], "params": send["params"]}
        if send["action"] not in SEND_ACTIONS:
            return await self._carry(action, route, request)
        message = _outgoing(send["params"], route)
        context = request.context if request else x.Context(kind="system")
        arguments = send.get("options", {}) | {"message": message}
        hooks = self._chat.directory.hooks
        for name in filter(hooks.__contains__, _BEFORE_HOOKS):
            stopped, arguments = await self._chat.hooks.fire(name, arguments, context)
            if stopped:
                return _failed(f"a hook on {name} stopped it")
            changed = codec.checked(arguments["message"], Json, "a hook's message")
            arguments["message"] = message = message | {
                "message": _segments(changed.get("message"))
            }
        sent = await self._deliver(action, message, request)
        if sent["status"] != "failed":
            if isinstance(sent.get("data"), dict) and sent["data"].get("message_id") is not None:
                message["message_id"] = sent["data"]["message_id"]
            sent["data"] = {"message_id": message["message_id"]}
            self._chat.note_message(message, arguments)
        if _AFTER_HOOK in hooks:
            arguments["sent"] = sent["status"] == "sent"
            await self._chat.hooks.fire(_AFTER_HOOK, arguments, context)
        return sent

    async def _deliver(self, action: Json, message: Json, request: Request | None) -> x.Sent:
        if gateway := self._gateway(message, request):
            return await self._through(gateway, message)
        segments = list(map(_for_onebot, message["message"]))
        kinds = {segment["type"] for segment in segments}
        if "custom" in kinds:
            return _failed("only a gateway can send a command or a custom message")
        if "node" in kinds:
            return await self._carry(_forward(message, segments), message, request)
        sent = _failed("the message is empty")
        for index, chunk in enumerate(filter(None, messages.split(segments, x.MAX_TEXT_LENGTH))):
            if index and not (request and request.collected is not None):
                await asyncio.sleep(CHUNK_PAUSE_SECONDS)
            part = action | {"params": action["params"] | {"message": chunk}}
            sent = await self._carry(part, message, request)
            if sent["status"] == "failed":
                break
        return sent

    def _gateway(self, message: Json, request: Request | None) -> Owned[x.Gateway] | None:
        if request and (request.link or request.collected is not None):
            return None
        wanted = {"platform": "qq"} | {
            key: str(message[key]) for key in ROUTE_KEYS if message.get(key)
        }
        for gateway in self._chat.directory.gateways:
            if all(gateway.item.get(key) in (None, "", value) for key, value in wanted.items()):
                return gateway
        return None

    async def _through(self, gateway: Owned[x.Gateway], message: Json) -> x.Sent:
        try:
            outcome = await self._chat.invoker.at_once(
                gateway.slot, gateway.item["handler"], {"kind": "system"}, {"message": message}
            )
            return {"status": "sent", **codec.checked(outcome.get("value"), x.Sent, "the gateway")}
        except CallTimeoutError as error:
            return {"status": "unconfirmed", "error": error.message}
        except CallError as error:
            return _failed(error.message)

    async def _carry(self, action: Json, route: Json, request: Request | None) -> x.Sent:
        if route.get("platform", "qq") != "qq":
            sent = _failed(f"no gateway takes {action['action']} for {route['platform']}")
        elif request and request.collected is not None and len(request.collected) < MAX_COLLECTED:
            request.collected.append(action)
            return {"status": "sent"}
        elif links := self._links_for(str(route.get("self_id") or ""), request):
            sent = (await asyncio.gather(*(link.send(action) for link in links)))[0]
        else:
            sent = await self._post(action)
        if sent["status"] != "sent":
            problem = f"{action['action']} {sent['status']}: {sent.get('error')}"
            self._chat.journal.record("error", "", problem)
        return sent

    def _links_for(self, account: str, request: Request | None) -> list[Link]:
        usable = [link for link in self.links if link.account in ("", account) or not account]
        if request and request.link in usable:
            return [request.link]
        return [link for link in usable if link.confirms][:1] or usable

    async def _post(self, action: Json) -> x.Sent:
        settings = self._chat.settings
        if not (base := settings.config.onebot_http_base):
            return _failed("no OneBot client is connected, and onebot_http_base is not set")
        if not action["action"].replace(".", "_").isidentifier():
            return _failed("that is not the name of an action")
        import httpx

        token = settings.secrets.onebot_token
        try:
            response = await self._chat.runtime.clients.to(base).post(
                f"{base.rstrip('/')}/{action['action']}",
                json=action["params"],
                headers={"Authorization": f"Bearer {token}"} if token else {},
            )
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
            return _failed(f"cannot reach onebot_http_base: {error}")
        except httpx.HTTPError as error:
            return {"status": "unconfirmed", "error": type(error).__name__}
        return results.of_http(response.status_code, response.content)


def _outgoing(params: Json, route: Json) -> Json:
    """A message of ours in the form of an event, where `user_id` is the one that it is for."""
    group_id = params.get("group_id")
    return route | {
        "post_type": "message_sent",
        "message_type": "private" if group_id is None else "group",
        "user_id": params.get("user_id"),
        "group_id": group_id,
        "message_id": f"sent-{os.urandom(8).hex()}",
        "time": time.time(),
        "message": _segments(params.get("message")),
    }

"""`ctx.send`."""

import re
from typing import Any

from homeagent import PluginError
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json
from homeagent_maibot import streams
from homeagent_maibot.host import MaiBotHost, context, plain
from homeagent_maibot.proxies.registry import capability
from homeagent_maibot.segments import to_onebot
from homeagent_maibot.tools import collector, shown

_OPTIONS = (
    *("typing", "set_reply", "reply_message_id"),
    *("storage_message", "show_log", "processed_plain_text"),
)
_ANY = f"stream_id return_details sync_to_maisaka_history maisaka_source_kind {' '.join(_OPTIONS)}"


@capability("send.text", also=f"text {_ANY}", kind="text", source="text")
@capability("send.image", also=f"image_base64 {_ANY}", kind="image", source="image_base64")
@capability("send.emoji", also=f"emoji_base64 {_ANY}", kind="emoji", source="emoji_base64")
@capability("send.command", also=f"command {_ANY}", kind="command", source="command")
@capability("send.forward", also=f"messages {_ANY}", kind="forward", source="messages")
async def send_one(host: MaiBotHost, kind: str, source: str, **given: Any) -> Json:
    if given.get(source) in (None, "", []):
        raise PluginError(f"{source} is empty")
    return await send_segments(host, [{"type": kind, "data": given[source]}], **given)


@capability("send.custom", also=f"message_type custom_type content data {_ANY}")
async def send_custom(host: MaiBotHost, **given: Any) -> Json:
    if not (kind := given.get("message_type") or given.get("custom_type")):
        raise PluginError("message_type is missing")
    content = given.get("content", given.get("data"))
    return await send_segments(host, [{"type": kind, "data": content}], **given)


@capability("send.hybrid", also=_ANY)
async def send_segments(host: MaiBotHost, segments: Any, stream_id: str = "", **given: Any) -> Json:
    message, current = to_onebot(plain(segments)), context.get() or x.Context()
    address = await streams.find(host, stream_id)
    if not address:
        kept = collector.get()
        if not (kept and stream_id in kept.streams):
            raise PluginError(f"there is no chat with the stream_id {stream_id!r}")
        kept.sent.append(message)
        return {"sent": True, "message_id": None}
    options = {key: given[key] for key in _OPTIONS if key in given}
    if options.get("set_reply") and (quoted := _quoted(options, current, address)):
        message.insert(0, messages.segment("reply", id=quoted))
    user = _as_it_came(address.platform, address.user_id)
    group = _as_it_came(address.platform, address.group_id)
    route = {"platform": address.platform, "self_id": address.account_id, "scope": address.scope}
    send = x.message_to(user, group or None, message)
    send["route"] = {key: value for key, value in route.items() if value}
    send["request_id"], send["options"] = current.get("request_id", ""), plain(options)
    sent = await host.chat.call(x.SEND, send)
    if sent["status"] != "sent":
        raise PluginError(f"{sent['status']}: {sent.get('error')}")
    if given.get("sync_to_maisaka_history"):
        text = given.get("processed_plain_text") or shown(message)
        await host.service("talk.note", session_id=stream_id, text=f"You sent to the chat: {text}")
    return {"sent": True, "message_id": str(sent["data"]["message_id"])}


def _quoted(options: Json, current: x.Context, address: Address) -> str:
    event = current.get("event", {})
    answered = event.get("message_id") if Address.of(event) == address else None
    return str(options.get("reply_message_id") or answered or "")


def _as_it_came(platform: str, name: str) -> x.Id:
    return int(name) if platform == "qq" and re.fullmatch("[1-9][0-9]{0,18}", name) else name

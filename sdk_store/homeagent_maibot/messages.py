"""Between the runtime's events and MaiBot's message dicts."""

from datetime import datetime
from typing import Any

from homeagent import KernelError, PluginError
from homeagent.onebot import inline, messages
from homeagent.wire import dotted
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json
from homeagent_maibot import segments
from homeagent_maibot.host import MaiBotHost, log

FLAGS = ("is_mentioned", "is_at", "is_emoji", "is_picture", "is_command", "is_notify")

_REQUIRED = (
    *("message_id", "platform", "raw_message"),
    *("message_info.user_info.user_id", "message_info.user_info.user_nickname"),
)


def from_event(host: MaiBotHost, event: Json, *, binary: bool = True) -> Json:
    """The runtime has put the flags in `extra`, and the whole message as text in `plain_text`."""
    address, extra = Address.of(event), event.get("extra") or {}
    sender, user_id = event.get("sender", {}), str(event["user_id"])
    if event["post_type"] == "message_sent":
        sender, user_id = {"nickname": host.bot_name}, address.account_id
    group_name = event.get("group_name") or f"group_{address.group_id}"
    group = {"group_id": address.group_id, "group_name": group_name}
    raw = segments.from_onebot(event["message"], binary=binary)
    message = {
        "message_id": str(event.get("message_id", "")),
        "platform": address.platform,
        "timestamp": str(float(event.get("time") or 0)),
        "session_id": address.session_id,
        "account_id": address.account_id or None,
        "scope": address.scope or None,
        "message_info": {
            "user_info": {
                "user_id": user_id,
                "user_nickname": sender.get("nickname") or sender.get("card") or user_id,
                "user_cardname": sender.get("card") or None,
            },
            "group_info": group if address.group_id else None,
            "additional_config": extra.get("additional_config", {}),
        },
        "raw_message": raw,
        "processed_plain_text": event.get("plain_text", messages.plain_text(event["message"])),
    }
    message |= {flag: bool(extra.get(flag)) for flag in FLAGS}
    if extra.get("received_at"):
        received = datetime.fromtimestamp(extra["received_at"])
        message["received_at"] = received.isoformat(timespec="microseconds")
    if replies := [item["data"] for item in raw if item["type"] == "reply"]:
        message["reply_to"] = replies[0]["target_message_id"]
    return message


async def add_bytes(host: MaiBotHost, raw_message: list[Json]) -> None:
    """Give each picture and voice clip its `binary_data_base64`, from the runtime's cache."""
    for item in raw_message:
        if item["type"] in segments.MEDIA and "binary_data_base64" not in item:
            try:
                content = await host.service("media.read", hash=item["hash"], url=item.get("url"))
                item |= {"binary_data_base64": content, "hash": inline.digest(content)}
            except KernelError as error:
                log.warning("a message has lost its %s: %s", item["type"], error)


def to_event(message: Any) -> Json:
    """A message that a gateway has received, without its account and scope."""
    for path in _REQUIRED:
        if dotted.look_up(message, path) in (None, ""):
            raise PluginError(f"the message has no {path}")
    info = message["message_info"]
    user, group = info["user_info"], info.get("group_info") or {}
    return _described(message) | {
        "post_type": "message",
        "message_type": "group" if group.get("group_id") else "private",
        "platform": str(message["platform"]),
        "time": message.get("timestamp", 0),
        "message_id": str(message["message_id"]),
        "user_id": str(user["user_id"]),
        "group_id": str(group["group_id"]) if group.get("group_id") else None,
        "group_name": group.get("group_name", ""),
        "sender": {"nickname": user["user_nickname"], "card": user.get("user_cardname") or ""},
        "message": segments.to_onebot(message["raw_message"]),
    }


def edited(event: Json, before: Json, changed: Json) -> Json:
    """The event with a handler's changes to its form `before`. The rest stays just as it came."""
    changed, result = before | changed, dict(event)
    if changed["raw_message"] != before["raw_message"]:
        result["message"] = _edited_segments(event["message"], before, changed)
        result["raw_message"] = None
    if changed["processed_plain_text"] != before["processed_plain_text"]:
        result["plain_text"] = str(changed["processed_plain_text"] or "")
    described = _described(changed)
    if described != _described(before):
        result |= described | {"extra": event.get("extra", {}) | described["extra"]}
    return result


def _edited_segments(originals: list[Json], before: Json, changed: Json) -> list[Json]:
    # A forward of several nodes is one segment to MaiBot, and then none is paired.
    shown = before["raw_message"] if len(before["raw_message"]) == len(originals) else []
    result = []
    for item in changed["raw_message"]:
        result += [originals[shown.index(item)]] if item in shown else segments.to_onebot([item])
    return result


def _described(message: Json) -> Json:
    """What an event has no place of its own for."""
    additional = dotted.look_up(message, "message_info.additional_config") or {}
    extra = {flag: bool(message[flag]) for flag in FLAGS if flag in message}
    mentioned = bool(extra.get("is_mentioned") or extra.get("is_at"))
    return {"extra": extra | {"additional_config": additional}, "mentioned": mentioned}

"""Between the runtime's events and MaiBot's message dicts."""

from typing import Any

from homeagent import PluginError, dotted
from homeagent.onebot import messages
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json
from homeagent_maibot import segments
from homeagent_maibot.host import MaiBotHost

_FLAGS = ("is_mentioned", "is_at", "is_emoji", "is_picture", "is_command", "is_notify")
_PLACEHOLDERS = {"image": "[图片]", "emoji": "[表情包]", "voice": "[语音]"}
_REQUIRED = (
    *("message_id", "platform", "raw_message"),
    *("message_info.user_info.user_id", "message_info.user_info.user_nickname"),
)


def from_event(host: MaiBotHost, event: Json, *, binary: bool = True) -> Json:
    address, extra = Address.of(event), dict(event.get("extra") or {})
    raw = segments.from_onebot(event["message"], binary=binary)
    kinds = [item["type"] for item in raw]
    text = event.get("plain_text") or messages.plain_text(event["message"]).strip()
    is_at = messages.mentions(event["message"], address.account_id)
    bot_name = host.chat.state.get("bot", {}).get("bot_name", "")
    additional = dict(extra.pop("additional_config", {}))
    sender, user_id = event.get("sender", {}), str(event["user_id"])
    if event["post_type"] == "message_sent":
        target = "group" if address.group_id else "user"
        additional[f"platform_io_target_{target}_id"] = address.group_id or address.user_id
        sender, user_id = {"nickname": bot_name}, address.account_id
    group = {"group_id": address.group_id, "group_name": event.get("group_name", "")}
    replies = [item["data"]["target_message_id"] for item in raw if item["type"] == "reply"]
    message = {
        "message_id": str(event.get("message_id", "")),
        "platform": address.platform,
        "timestamp": str(event.get("time", 0)),
        "session_id": address.session_id,
        "account_id": address.account_id or None,
        "scope": address.scope or None,
        "message_info": {
            "user_info": {
                "user_id": user_id,
                "user_nickname": sender.get("nickname") or user_id,
                "user_cardname": sender.get("card") or None,
            },
            "group_info": group if address.group_id else None,
            "additional_config": additional,
        },
        "raw_message": raw,
        "processed_plain_text": text or "".join(_PLACEHOLDERS.get(kind, "") for kind in kinds),
    }
    flags = dict.fromkeys(_FLAGS, False) | {"is_picture": "image" in kinds, "is_at": is_at}
    flags |= {
        "is_emoji": "emoji" in kinds,
        "is_mentioned": is_at or bool(bot_name and bot_name in text),
    }
    return message | flags | extra | ({"reply_to": replies[0]} if replies else {})


def to_event(message: Any) -> Json:
    """A message that a gateway has received."""
    for path in _REQUIRED:
        if dotted.look_up(message, path) in (None, ""):
            raise PluginError(f"the message has no {path}")
    info = message["message_info"]
    user, group = info["user_info"], info.get("group_info") or {}
    additional = info.get("additional_config") or {}
    return _described(message) | {
        "post_type": "message",
        "message_type": "group" if group.get("group_id") else "private",
        "platform": str(message["platform"]),
        "self_id": message.get("account_id") or additional.get("self_id"),
        "scope": message.get("scope"),
        "time": message.get("timestamp", 0),
        "message_id": str(message["message_id"]),
        "user_id": str(user["user_id"]),
        "group_id": str(group["group_id"]) if group.get("group_id") else None,
        "group_name": group.get("group_name", ""),
        "sender": {"nickname": user["user_nickname"], "card": user.get("user_cardname") or ""},
        "message": segments.to_onebot(message["raw_message"]),
        "plain_text": str(message.get("processed_plain_text") or ""),
    }


def edited(host: MaiBotHost, event: Json, changed: Json) -> Json:
    """The event with a handler's changes. What it left alone stays just as it came."""
    before = from_event(host, event)
    changed, result = before | changed, dict(event)
    if changed["raw_message"] != before["raw_message"]:
        originals = event["message"] if len(event["message"]) == len(before["raw_message"]) else []
        pairs = list(zip(before["raw_message"], originals, strict=False))
        result["message"] = [
            converted
            for item in changed["raw_message"]
            for converted in [old for same, old in pairs if same == item][:1]
            or segments.to_onebot([item])
        ]
        result |= {"raw_message": None, "plain_text": ""}
    if changed["processed_plain_text"] != before["processed_plain_text"]:
        result["plain_text"] = str(changed["processed_plain_text"] or "")
    return result | (_described(changed) if _described(changed) != _described(before) else {})


def _described(message: Json) -> Json:
    """What an event has no place of its own for."""
    additional = dotted.look_up(message, "message_info.additional_config") or {}
    extra = {flag: bool(message[flag]) for flag in _FLAGS if flag in message}
    mentioned = bool(extra.get("is_mentioned") or extra.get("is_at"))
    return {"extra": extra | {"additional_config": additional}, "mentioned": mentioned}

"""Between OneBot's segments and MaiBot's."""

import re
from typing import Any

from homeagent import PluginError
from homeagent.onebot import inline, messages
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

MEDIA = ("image", "emoji", "voice")

_MEDIA_KINDS = {"image": "image", "emoji": "emoji", "mface": "emoji", "record": "voice"}
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")
_STICKER_TYPES = (1, "1", "emoji")


def from_onebot(segments: x.Segments, *, binary: bool = True) -> list[Json]:
    if segments and all(item["type"] == "node" for item in segments):
        return [
            {"type": "forward", "data": [_from_node(item["data"], binary) for item in segments]}
        ]
    return [_from_onebot(item["type"], item["data"], binary) for item in segments]


def _from_onebot(kind: str, data: Json, binary: bool) -> Json:
    if kind == "text":
        return {"type": kind, "data": str(data.get("text", ""))}
    if kind in _MEDIA_KINDS:
        kind = "emoji" if data.get("sub_type") in _STICKER_TYPES else _MEDIA_KINDS[kind]
        content = inline.content(data)
        found = {"hash": inline.digest(content) if content else data.get("hash", "")}
        found |= {"url": data["url"]} if data.get("url") else {}
        found |= {"binary_data_base64": content} if content and binary else {}
        return {"type": kind, "data": data.get("summary", "")} | found
    if kind == "at":
        user = {"target_user_id": str(data.get("qq")), "target_user_nickname": data.get("name")}
        return {"type": kind, "data": user | {"target_user_cardname": None}}
    if kind == "reply":
        return {
            "type": kind,
            "data": data.get("about", {}) | {"target_message_id": str(data.get("id"))},
        }
    if kind == "file":
        return {"type": kind, "data": data}
    return {"type": "dict", "data": data if kind == "custom" else {"type": kind, "data": data}}


def _from_node(node: Json, binary: bool) -> Json:
    content = from_onebot(messages.segments_of(node.get("content", [])), binary=binary)
    user = {"user_id": str(node.get("user_id", "")), "user_nickname": node.get("nickname", "")}
    return user | {"user_cardname": None, "message_id": str(node.get("id", "")), "content": content}


def to_onebot(segments: Any) -> x.Segments:
    """Takes a message's own segments, and the looser ones that `send.hybrid` allows."""
    if isinstance(segments, str):
        return [messages.text(segments)]
    if not (isinstance(segments, list) and all(isinstance(item, dict) for item in segments)):
        raise PluginError("segments must be a list of dicts")
    converted: x.Segments = []
    for item in segments:
        value = item["content"] if item.get("content") is not None else item.get("data")
        if item.get("type") == "forward":
            converted += map(_to_node, value)
        else:
            converted.append(_to_onebot(str(item.get("type")), value, item))
    return converted


def _to_onebot(kind: str, value: Any, item: Json) -> Json:
    details = value if isinstance(value, dict) else {}
    if kind == "text":
        return messages.text(str(value))
    if kind in MEDIA:
        return messages.segment("record" if kind == "voice" else kind, **_media(item, value))
    if kind == "at":
        name = {"name": nickname} if (nickname := details.get("target_user_nickname")) else {}
        return messages.segment(kind, qq=str(details.get("target_user_id", value)), **name)
    if kind == "reply":
        about = {"about": details} if len(details) > 1 else {}
        return messages.segment(kind, id=str(details.get("target_message_id", value)), **about)
    if kind == "dict":
        kind, value = str(details.get("type")), details.get("data")
        if "type" not in details:
            return {"type": "custom", "data": details}
    if kind != "command" and isinstance(value, dict):
        return {"type": kind, "data": value}
    return messages.segment("custom", type=kind, data=value)


def _media(item: Json, value: Any) -> Json:
    """In a message's own form, `data` is a description. In the looser one it is the bytes."""
    if not item.keys() & {"binary_data_base64", "hash", "url"}:
        encoded = "".join(str(value).rpartition(";base64,")[2].split())
        if not _BASE64.fullmatch(encoded):
            raise PluginError(f"give the {item['type']} as base64, not as a path or a URL")
        return {"file": inline.PREFIX + encoded}
    content = item.get("binary_data_base64")
    data = {"summary": value, "url": item.get("url"), "hash": not content and item.get("hash")}
    file = inline.PREFIX + content if content else item.get("url", "")
    return {"file": file} | {key: given for key, given in data.items() if given}


def _to_node(node: Json) -> Json:
    return messages.segment(
        "node",
        user_id=str(node.get("user_id") or "0"),
        nickname=str(node.get("nickname") or node.get("user_nickname") or ""),
        content=to_onebot(node.get("segments") or node.get("content") or []),
    )

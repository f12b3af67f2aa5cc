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
_PLAIN_PICTURES = ("None", "0", "4", "9")
_QUOTE_KEYS = tuple(
    f"target_message_{key}"
    for key in ("content", "sender_id", "sender_nickname", "sender_cardname")
)
# What the NapCat adapter makes of the kinds that name a file.
_BY_REFERENCE = {"imageurl": "image", "voiceurl": "record", "videourl": "video", "video": "video"}
_SCHEMES = ("base64://", "file://", "http://", "https://")


def from_onebot(segments: x.Segments, *, binary: bool = True) -> list[Json]:
    if segments and all(item["type"] == "node" for item in segments):
        nodes = [_from_node(node["data"], index, binary) for index, node in enumerate(segments)]
        return [{"type": "forward", "data": nodes}]
    return [_from_onebot(segment, binary) for segment in segments]


def _from_onebot(segment: Json, binary: bool) -> Json:
    """`about` is what the runtime has found out, and `origin` what `to_onebot` was given."""
    kind, data = segment["type"], segment["data"]
    about = data.get("about", {})
    if origin := segment.get("origin"):
        is_file = kind == "file" and isinstance(origin["data"], dict)
        return origin if is_file else {"type": "dict", "data": origin}
    if "nodes" in about:
        return from_onebot(about["nodes"], binary=binary)[0]
    if kind == "text" or "text" in about:
        return {"type": "text", "data": str(about.get("text", data.get("text", "")))}
    if kind in _MEDIA_KINDS:
        return _from_media(kind, data, binary)
    if kind == "at":
        user = {"target_user_id": str(data.get("qq")), "target_user_nickname": data.get("name")}
        return {"type": kind, "data": user | {"target_user_cardname": about.get("card") or None}}
    if kind == "reply":
        quote = {key: about.get(key) for key in _QUOTE_KEYS}
        return {"type": kind, "data": {"target_message_id": str(data.get("id"))} | quote}
    if kind == "file":
        return {"type": kind, "data": data}
    return {"type": "dict", "data": data if kind == "custom" else {"type": kind, "data": data}}


def _from_media(kind: str, data: Json, binary: bool) -> Json:
    about, content = data.get("about", {}), inline.content(data)
    is_sticker = kind == "image" and str(data.get("sub_type")) not in _PLAIN_PICTURES
    item = {
        "type": "emoji" if is_sticker else _MEDIA_KINDS[kind],
        "data": about.get("description", data.get("summary", "")),
        "hash": inline.digest(content) if content else about.get("hash", data.get("hash", "")),
    }
    if data.get("url"):
        item["url"] = data["url"]
    if content and binary:
        item["binary_data_base64"] = content
    return item


def _from_node(node: Json, index: int, binary: bool) -> Json:
    return {
        "user_id": str(node.get("user_id", "")),
        "user_nickname": node.get("nickname", ""),
        "user_cardname": None,
        "message_id": str(node.get("id") or f"plugin_forward_{index}"),
        "content": from_onebot(messages.segments_of(node.get("content", [])), binary=binary),
    }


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
        at = {"qq": str(details.get("target_user_id", value))}
        if name := details.get("target_user_nickname") or details.get("target_user_cardname"):
            at["name"] = name
        return messages.segment(kind, **at)
    if kind == "reply":
        quote = {key: details[key] for key in _QUOTE_KEYS if details.get(key)}
        about = {"about": quote} if quote else {}
        return messages.segment(kind, id=str(details.get("target_message_id", value)), **about)
    if kind != "dict":
        return _to_other(kind, value)
    if "type" not in details:
        return {"type": "custom", "data": details}
    return _to_other(str(details["type"]), details.get("data"))


def _to_other(kind: str, value: Any) -> Json:
    """QQ's form of it, if it has one. A gateway gets the `origin` instead."""
    origin = {"origin": {"type": kind, "data": value}}
    details = value if isinstance(value, dict) else {"file": value}
    file = details.get("file") or details.get("path") or details.get("url")
    if file and (kind == "file" or kind in _BY_REFERENCE):
        data = {key: details[key] for key in ("name", "thumb") if details.get(key)}
        data["file"] = file if str(file).startswith(_SCHEMES) else f"file://{file}"
        return {"type": _BY_REFERENCE.get(kind, kind), "data": data} | origin
    if isinstance(value, dict) and kind != "command":
        return {"type": kind, "data": value}
    if kind == "face":
        return messages.segment(kind, id=str(value)) | origin
    if kind == "music":
        return messages.segment(kind, type="163", id=str(value)) | origin
    return messages.segment("custom", type=kind, data=value)


def _media(item: Json, value: Any) -> Json:
    """In a message's own form, `data` is a description. In the looser one it is the bytes."""
    if not item.keys() & {"binary_data_base64", "hash", "url"}:
        encoded = "".join(str(value).rpartition(";base64,")[2].split())
        if not _BASE64.fullmatch(encoded):
            raise PluginError(f"give the {item['type']} as base64, not as a path or a URL")
        return {"file": inline.PREFIX + encoded}
    content = item.get("binary_data_base64")
    data = {"summary": value, "url": item.get("url"), "hash": None if content else item.get("hash")}
    file = inline.PREFIX + content if content else item.get("url", "")
    return {"file": file} | {key: given for key, given in data.items() if given}


def _to_node(node: Json) -> Json:
    return messages.segment(
        "node",
        user_id=str(node.get("user_id") or "0"),
        nickname=str(node.get("nickname") or node.get("user_nickname") or "插件消息"),
        content=to_onebot(node.get("segments") or node.get("content") or []),
    )

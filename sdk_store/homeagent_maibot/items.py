"""Between OpenAI's chat messages and the context items that MaiBot's prompt hooks work on."""

import re
from datetime import datetime
from typing import Any

from homeagent import PluginError
from homeagent.wire import frames
from homeagent.wire.frames import Json

SCHEMA_VERSION = 1

_TYPES = {
    "system": "SystemMessageItem",
    "user": "UserMessageItem",
    "assistant": "AssistantMessageItem",
}
_ROLES = {item_type: role for role, item_type in _TYPES.items()}
_CALL, _OUTPUT = "FunctionCallItem", "FunctionCallOutputItem"
_DATA_URL = re.compile(r"data:image/(\w+);base64,(.*)", re.DOTALL)


class Itemised:
    """Messages as items. What a handler leaves alone comes back whole, with a provider's keys."""

    def __init__(self, messages: list[Json]) -> None:
        self._messages = messages
        self._calls = {call.get("id"): call for each in messages for call in calls_of(each)}
        self._groups = [self._items_of(message) for message in messages]
        self._origins: dict[str, int] = {}
        now = datetime.now().isoformat()
        for index, group in enumerate(self._groups):
            for item in group:
                item_id = f"item-{len(self._origins)}"
                self._origins[item_id] = index
                item["meta"] = {"item_id": item_id, "logical_turn_id": None, "timestamp": now}
        self.items = [item for group in self._groups for item in group]

    def _items_of(self, message: Json) -> list[Json]:
        content, calls = message.get("content"), calls_of(message)
        if message["role"] == "tool":
            call_id = message.get("tool_call_id", "")
            name = self._calls.get(call_id, {}).get("function", {}).get("name", "")
            output = {"call_id": call_id, "output": content, "success": True, "tool_name": name}
            return [{"item_type": _OUTPUT} | output]
        items: list[Json] = []
        if content or not calls:
            item_type = _TYPES.get(message["role"], _TYPES["user"])
            items.append({"item_type": item_type, "parts": _parts(content)})
        for call in map(parsed_call, calls):
            function = call["function"]
            tool_call = {"call_id": call.get("id", ""), "func_name": function["name"]}
            tool_call |= {"args": function["arguments"], "extra_content": None}
            items.append({"item_type": _CALL, "tool_call": tool_call})
        return items

    def messages(self, items: list[Json]) -> list[Json]:
        groups: list[list[Json]] = []
        for item in items:
            if item["item_type"] == _CALL and groups and _role(groups[-1][0]) == "assistant":
                groups[-1].append(item)
            elif item["item_type"] != "ReasoningItem":
                groups.append([item])
        return [self._message(group) for group in groups]

    def _message(self, group: list[Json]) -> Json:
        first = group[0]
        origin = self._origins.get(first["meta"]["item_id"])
        if origin is not None and group == self._groups[origin]:
            return self._messages[origin]
        message = {"role": _role(first), "content": _content(first.get("parts", []))}
        if origin is not None and self._messages[origin]["role"] == message["role"]:
            message = self._messages[origin] | message
            message.pop("tool_calls", None)
        if first["item_type"] == _OUTPUT:
            return message | {"tool_call_id": first["call_id"], "content": first["output"]}
        calls = [self._call(item["tool_call"]) for item in group if item["item_type"] == _CALL]
        return message | {"tool_calls": calls} if calls else message

    def _call(self, call: Json) -> Json:
        function = {"name": call["func_name"], "arguments": call["args"]}
        original = self._calls.get(call["call_id"], {})
        return encoded_call(original | {"id": call["call_id"], "function": function})


def calls_of(message: Json) -> list[Json]:
    return message.get("tool_calls") or []


def parsed_call(call: Json) -> Json:
    """A tool call as plugins see it, with a dict of arguments."""
    function = call["function"]
    arguments = function.get("arguments") or {}
    try:
        if isinstance(arguments, str):
            arguments = frames.loads(arguments.encode())
    except ValueError:
        raise PluginError(f"the model's arguments for {function['name']} are not JSON") from None
    return call | {"function": function | {"arguments": arguments}}


def encoded_call(call: Json) -> Json:
    """A tool call as providers take it, with its arguments as text."""
    arguments = call["function"].get("arguments", {})
    text = arguments if isinstance(arguments, str) else frames.dumps(arguments).decode()
    return call | {"type": "function", "function": call["function"] | {"arguments": text}}


def _role(item: Json) -> str:
    role = (_ROLES | {_CALL: "assistant", _OUTPUT: "tool"}).get(item["item_type"])
    if not role:
        raise PluginError(f"there is no item_type {item['item_type']}")
    return role


def _parts(content: Any) -> list[Json]:
    if not isinstance(content, list):
        return [{"type": "text", "text": content or ""}]
    parts = []
    for block in content:
        if image := _DATA_URL.fullmatch(block.get("image_url", {}).get("url", "")):
            parts.append({"type": "image", "image_format": image[1], "image_base64": image[2]})
        else:
            parts.append({"type": "text", "text": block.get("text", f"[{block.get('type')}]")})
    return parts


def _content(parts: list[Json]) -> str | list[Json]:
    if all(part["type"] == "text" for part in parts):
        return "".join(part["text"] for part in parts)
    return [as_block(part) for part in parts]


def as_block(part: Json | str) -> Json:
    """One part of a message's content, as providers take it."""
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if "image_base64" not in part:
        return part
    url = f"data:image/{part.get('image_format', 'png')};base64,{part['image_base64']}"
    return {"type": "image_url", "image_url": {"url": url}}

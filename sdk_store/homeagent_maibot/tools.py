"""Tools and Actions: for the model in a chat, and as protocol 2 tools, with no chat at all."""

import re
import zlib
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from homeagent import PluginError
from homeagent.onebot import inline, messages
from homeagent.onebot.pictures import picture_blocks
from homeagent.registry import Indexing
from homeagent.wire import extensions as x
from homeagent.wire import frames
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json
from homeagent.wire.records import Block
from homeagent_maibot.host import Component, MaiBotHost, plain

# No platform has this name, so a tool that is called outside a chat never acts as a real user.
CALLER = Address("homeagent", "", "", "", "1")

_LONGEST_NAME = 64
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_OF_THE_CHAT = ("stream_id", "chat_id")


class Collector:
    """Keeps what a tool sends to its caller, while the call lasts."""

    def __init__(self, stream_id: object) -> None:
        self.streams = [CALLER.session_id, stream_id]
        self.sent: list[x.Segments] = []


collector: ContextVar[Collector | None] = ContextVar("collector", default=None)


def valid_name(plugin: str, tool: str) -> str:
    """Model APIs take short ASCII names. The checksum keeps altered ones apart."""
    name = f"{plugin}_{tool}"
    safe = _NOT_IN_A_NAME.sub("_", name)
    if safe == name and len(name) <= _LONGEST_NAME:
        return name
    return f"{safe[: _LONGEST_NAME - 9].rstrip('_')}_{zlib.crc32(tool.encode()):08x}"


class Tools:
    def __init__(self, host: MaiBotHost, before_call: Callable[[], Awaitable[None]]) -> None:
        self._host = host
        self._before_call = before_call

    def declarations(self, component: Component) -> list[x.Tool]:
        """Also registers it as a protocol 2 tool, the first time."""
        about, registry = component.metadata, self._host.plugin.registry
        name, schema = valid_name(self._host.plugin.name, component.name), _schema(component)
        texts = about.get("brief_description"), about.get("detailed_description")
        description = "\n".join(filter(None, texts)) or about.get("description", "")
        if about.get("visibility") == "hidden":
            return []
        if name not in registry.tools:
            run = partial(self._run_alone, component)
            registry.add_tool(name, run, description, schema, Indexing())
        tool = x.Tool(name=name, handler=component.key, description=description, parameters=schema)
        tool["timeout"] = component.timeout()
        return [tool]

    async def run_in_chat(
        self, host: MaiBotHost, component: Component, context: x.Context, given: Json
    ) -> x.Outcome:
        address = Address.of(context["event"])
        if address.platform not in (component.metadata.get("platforms") or [address.platform]):
            raise PluginError(f"{component.name} does not work on {address.platform}")
        user_id = str(context["event"]["user_id"])
        result, images = await self._run(component, given, address, user_id)
        if images:
            await host.plugin.set_tool_blocks(*images)
        return {"value": result}

    async def _run_alone(self, component: Component, given: Any) -> Json:
        if not isinstance(given, dict):
            raise PluginError("the arguments must be an object")
        await self._before_call()
        kept = Collector(given.get("stream_id") or CALLER.session_id)
        token = collector.set(kept)
        try:
            result, images = await self._run(component, given, CALLER, CALLER.user_id)
        finally:
            kept.streams.clear()
            collector.reset(token)
        images += [block for sent in kept.sent for block in picture_blocks(sent)]
        if images:
            await self._host.plugin.set_tool_blocks(*images)
        texts = [shown(sent) for sent in kept.sent]
        # What was sent says more than a bare success.
        if not (texts and result["content"] == '{"success":true}'):
            texts.append(result["content"])
        return result | {"content": "\n".join(filter(None, texts))}

    async def _run(
        self, component: Component, given: Json, address: Address, user: str
    ) -> tuple[Json, list[Block]]:
        chat = dict.fromkeys(_OF_THE_CHAT, address.session_id)
        known = chat | {"group_id": address.group_id, "user_id": user, "platform": address.platform}
        arguments = given | {key: known[key] for key in known if known[key] and not given.get(key)}
        # In a chat, anyone can talk the model into naming another one.
        if address is not CALLER:
            arguments |= chat
        if component.metadata.get("legacy_action"):
            arguments |= chat | {"reasoning": given.get("reasoning", ""), "action_data": given}
        value = plain(await self._host.invoke(component, arguments))
        pictures = [item for item in _content_items(value) if _kind(item) == "image"]
        encoded = (item.get("data") or item.get("base64") for item in pictures)
        return _result(value), [inline.picture_block(each) for each in encoded if each]


def _schema(component: Component) -> Json:
    """The host fills in the chat's id, which the model cannot know."""
    from maibot_sdk.types import ToolComponentInfo

    given = {key: component.metadata.get(key) for key in ("parameters", "parameters_raw")}
    info = ToolComponentInfo(name=component.name, **{k: v for k, v in given.items() if v})
    schema: Json = {"type": "object", "properties": {}} | (info.get_parameters_schema() or {})
    schema["properties"] = {k: v for k, v in schema["properties"].items() if k not in _OF_THE_CHAT}
    required = [name for name in schema.pop("required", ()) if name not in _OF_THE_CHAT]
    return schema | ({"required": required} if required else {})


def _result(value: Any) -> Json:
    success, text = True, value
    if isinstance(value, dict):
        success = value.get("success", True)
        items = (item.get("text") or f"[{_kind(item)}]" for item in _content_items(value))
        text = value.get("content", value.get("message")) or "\n".join(items) or value
    elif isinstance(value, list) and value and isinstance(value[0], bool):
        success, text = value[0], value[1] if len(value) > 1 else None
    if not isinstance(text, str):
        text = "" if text is None else frames.dumps(text).decode()
    return {"content": text} if success else {"content": text, "isError": True}


def _content_items(value: Any) -> list[Json]:
    items = value.get("content_items") if isinstance(value, dict) else None
    return [item for item in items or () if isinstance(item, dict)]


def _kind(item: Json) -> str:
    return str(item.get("content_type") or item.get("type") or "unknown")


def shown(segments: x.Segments) -> str:
    """A file's bytes would flood the model, so anything but text is only named."""
    parts = []
    for item in segments:
        if item["type"] == "node":
            parts.append(f"{item['data']['nickname']}: {shown(item['data']['content'])}\n")
        else:
            parts.append(
                messages.plain_text([item]) if item["type"] == "text" else f"[{item['type']}]"
            )
    return "".join(parts).rstrip("\n")

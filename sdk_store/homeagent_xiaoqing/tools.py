"""Offer each public command as a tool, which is all that the real kernel can call."""

import os
import re
import time
from itertools import chain
from typing import Any

from homeagent import PluginError
from homeagent.onebot import inline, messages
from homeagent.onebot.pictures import picture_blocks
from homeagent.registry import Indexing
from homeagent.wire import commands
from homeagent.wire import extensions as x
from homeagent.wire.chats import EXIT_WORDS, SESSION_ENDED
from homeagent.wire.frames import Json
from homeagent_xiaoqing.context import PluginContext
from homeagent_xiaoqing.core.plugin_base import segments
from homeagent_xiaoqing.entry_points import EntryPoints, answer
from homeagent_xiaoqing.host import XiaoQingHost
from homeagent_xiaoqing.sessions import LocalStore, Sessions

# No QQ account or group has these numbers, so a tool never acts as a real user.
CALLER_ID = GROUP_ID = 1
BOT_ID = 2

_SCHEMA = {
    "type": "object",
    "properties": {"args": {"type": "string", "description": "The text after the command."}},
}


def offer_tools(host: XiaoQingHost, entry: EntryPoints) -> None:
    registry = host.plugin.registry
    for number, command in enumerate(host.outline["declaration"]["commands"], 1):
        node = command["node"]
        if node["permission"] == "public":
            # A model's function names are short and in ASCII, and a command's need not be.
            words = (command["name"], node["name"], *node["aliases"])
            names = (f"{host.plugin.name}_{word}" for word in words)
            usable = (name for name in names if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII))
            name = next(
                (name for name in usable if name not in registry.tools),
                f"{host.plugin.name}_command{number}",
            )
            public = (each for each in commands.walk(node) if each["permission"] == "public")
            description = "\n".join(f"{each['usage']}: {each['help']}" for each in public)
            tool = _Tool(host, entry, command["name"], node)
            registry.add_tool(name, entry.in_turn(tool.run), description, _SCHEMA, Indexing())


class _ToolContext(PluginContext):
    """Keeps the messages for the caller, while the call lasts."""

    replies: list[x.Segments] | None = None

    async def _transmit(self, action: Json) -> bool | None:
        params = action.get("params", {})
        target = params.get("group_id") or params.get("user_id")
        if self.replies is None or "message" not in params or str(target) != str(CALLER_ID):
            return await super()._transmit(action)
        self.replies.append(segments(params["message"]))
        return True


class _Tool:
    """A session that the command opens takes this tool's next calls, until it ends."""

    def __init__(
        self, host: XiaoQingHost, entry: EntryPoints, name: str, node: commands.CommandNode
    ) -> None:
        self._host, self._entry, self._name, self._node = host, entry, name, node
        self._sessions = Sessions(LocalStore(), host.name, host.settings.session_timeout)

    async def run(self, arguments: Any) -> Json:
        if not isinstance(arguments, dict) or arguments.keys() - {"args"}:
            raise PluginError("the only argument is args")
        args = "" if arguments.get("args") is None else arguments["args"]
        if type(args) not in (str, int, float):
            raise PluginError("args must be a string")
        args = str(args).strip()
        await self._host.settings.refresh()
        event = self._event(args)
        call = x.Context(kind="user", request_id=os.urandom(4).hex(), event=event)
        context = _ToolContext(self._host, call, (self._node["code"], args))
        context.session_manager = self._sessions
        context.replies = replies = list[x.Segments]()
        try:
            reply = await self._continue_session(args, event, context)
            if reply is None:
                if commands.resolve(self._node, args)[-1][0]["permission"] != "public":
                    raise PluginError("that subcommand needs an admin")
                reply = await self._entry.command(self._name, args, event, context)
            replies.append(await answer(context, reply))
        finally:
            context.replies = None
        sent = [messages.segments_of(reply) for reply in replies if reply]
        await self._host.plugin.set_tool_blocks(*chain.from_iterable(map(picture_blocks, sent)))
        return {"content": "\n".join("".join(map(_shown, reply)) for reply in sent)}

    async def _continue_session(self, text: str, event: Json, context: PluginContext) -> Any:
        session = await context.get_session()
        if not session:
            return None
        ends = True
        try:
            if text.lower() in EXIT_WORDS:
                return SESSION_ENDED
            reply, ends = await self._entry.converse(text, event, context), False
            return reply
        finally:
            if ends:
                try:
                    await self._entry.close(event, context, session)
                finally:
                    await context.end_session()

    def _event(self, args: str) -> Json:
        is_private = "private" in commands.resolve(self._node, args)[-1][0]["contexts"]
        message = [messages.text(f"/{self._node['name']} {args}".strip())]
        return {
            "post_type": "message",
            "message_type": "private" if is_private else "group",
            "time": int(time.time()),
            "self_id": BOT_ID,
            "message_id": time.time_ns() // 1000,
            "user_id": CALLER_ID,
            "group_id": None if is_private else GROUP_ID,
            "sender": {"user_id": CALLER_ID, "nickname": "agent", "card": "", "role": "member"},
            "message": message,
            "raw_message": messages.to_cq(message),
        }


def _shown(segment: Json) -> str:
    """Text as it is, and anything else as a CQ code, unless its bytes would flood the model."""
    if segment["type"] == "text":
        return messages.plain_text([segment])
    return f"[{segment['type']}]" if inline.content(segment["data"]) else messages.to_cq([segment])

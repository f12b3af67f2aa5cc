"""The commands that every bot has, unless a plugin takes their triggers."""

import time
from collections.abc import Awaitable, Callable

from hmapdev.base.errors import HmapError
from hmapdev.bot.config import BUILTIN
from hmapdev.bot.inbound import help_pages
from hmapdev.bot.inbound.triggers import Command, Triggers
from hmapdev.bot.messages import trace
from hmapdev.bot.messages.events import MessageEvent
from hmapdev.bot.pipeline import Heard
from hmapdev.bot.plugins.directory import Directory
from hmapdev.bot.rules.mutes import Mutes
from hmapdev.runtime.core import Runtime
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.commands import CommandNode, Permission, leaf
from homeagent.wire.frames import Json

_DEFAULT_MUTE_MINUTES = 10
_LONGEST_MUTE_MINUTES = 24 * 60


def _node(names: str, text: str, permission: Permission = "public") -> CommandNode:
    triggers = names.split()
    return leaf(BUILTIN, triggers[0], triggers, text, permission)


def _group_node(names: str, text: str) -> CommandNode:
    return {**_node(names, text, "bot_admin"), "contexts": ["group"]}


def _command(node: CommandNode, answer: Callable[[MessageEvent, str], Awaitable[str]]) -> Command:
    async def run(heard: Heard, arguments: Json) -> x.Outcome:
        with trace.step("handler", plugin=BUILTIN, name=node["name"]):
            return {"reply": [messages.text(await answer(heard.message, arguments["args"]))]}

    return Command(BUILTIN, x.Command(name=node["name"], handler="", node=node), run)


class BuiltinCommands:
    def __init__(
        self, runtime: Runtime, directory: Directory, triggers: Triggers, mutes: Mutes
    ) -> None:
        self._triggers = triggers
        self._runtime = runtime
        self._directory = directory
        self._mutes = mutes

    def all(self) -> list[Command]:
        return [
            _command(_node("help h 帮助", "查看命令，可加 [json] [关键词] [page N]"), self._help),
            _command(_node("plugins", "列出已加载的插件"), self._plugins),
            _command(_node("reload", "重载配置和有改动的插件", "bot_admin"), self._reload),
            _command(_group_node("mute", "在本群停止闲聊: /mute [分钟]"), self._mute),
            _command(_group_node("unmute", "解除本群的静音"), self._unmute),
        ]

    async def _help(self, message: MessageEvent, args: str) -> str:
        titles = {BUILTIN: "内置命令"} | self._directory.titles()
        return help_pages.answer(
            self._triggers.catalog(), titles, self._triggers.help or "帮助", args
        )

    async def _plugins(self, message: MessageEvent, args: str) -> str:
        running = [plugin for plugin in self._directory.plugins() if plugin["running"]]
        titles = self._directory.titles()
        lines = [f"{help_pages.titled(each['name'], titles)} {each['version']}" for each in running]
        return "\n".join([f"已加载 {len(lines)} 个插件", *lines])

    async def _reload(self, message: MessageEvent, args: str) -> str:
        try:
            self._runtime.settings.reread()
            if await self._runtime.supervisor.take_up():
                return "已重载配置和插件"
        except HmapError as error:
            self._runtime.journal.record("error", "", str(error))
        return "重载失败，详情见日志"

    async def _mute(self, message: MessageEvent, args: str) -> str:
        try:
            minutes = float(args or _DEFAULT_MUTE_MINUTES)
        except ValueError:
            minutes = 0
        if not 0 < minutes <= _LONGEST_MUTE_MINUTES:
            return f"用法: /mute [分钟]，最多 {_LONGEST_MUTE_MINUTES} 分钟"
        until = time.time() + minutes * 60
        self._mutes.mute({"group_id": str(message.speaker.group_id), "until": until})
        return f"已静音 {minutes:g} 分钟"

    async def _unmute(self, message: MessageEvent, args: str) -> str:
        was_muted = message.speaker.group_id in self._mutes
        self._mutes.mute({"group_id": str(message.speaker.group_id), "until": 0})
        return "已解除静音" if was_muted else "本群未静音"

"""The commands that every bot has, unless a plugin takes their triggers."""

import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.bot import help_pages
from hmapdev.bot.directory import Directory, triggers
from homeagent.wire.commands import CommandNode, Permission, leaf
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    from hmapdev.bot.hub import Chat

PLUGIN = "bot_core"

_DEFAULT_MUTE_MINUTES = 10
_LONGEST_MUTE_MINUTES = 24 * 60

Run = Callable[["Chat", Json, str], Awaitable[str]]


class Builtin(NamedTuple):
    node: CommandNode
    run: Run


async def _help(chat: "Chat", event: Json, args: str) -> str:
    return help_pages.answer(chat.catalog(), args)


async def _plugins(chat: "Chat", event: Json, args: str) -> str:
    running = [plugin for plugin in chat.plugins() if plugin["running"]]
    lines = [f"{plugin['name']} {plugin['version']}" for plugin in running]
    return "\n".join([f"已加载 {len(lines)} 个插件", *lines])


async def _reload(chat: "Chat", event: Json, args: str) -> str:
    try:
        chat.settings.reread()
        if await chat.reload_plugins():
            return "已重载配置和插件"
    except HmapError as error:
        chat.journal.record("error", "", str(error))
    return "重载失败，详情见日志"


async def _mute(chat: "Chat", event: Json, args: str) -> str:
    try:
        minutes = float(args or _DEFAULT_MUTE_MINUTES)
    except ValueError:
        minutes = 0
    if not 0 < minutes <= _LONGEST_MUTE_MINUTES:
        return f"用法: /mute [分钟]，最多 {_LONGEST_MUTE_MINUTES} 分钟"
    chat.state.mute({"group_id": event["group_id"], "until": time.time() + minutes * 60})
    return f"已静音 {minutes:g} 分钟"


async def _unmute(chat: "Chat", event: Json, args: str) -> str:
    was_muted = chat.state.is_muted(event["group_id"])
    chat.state.mute({"group_id": event["group_id"], "until": 0})
    return "已解除静音" if was_muted else "本群未静音"


def _builtin(run: Run, names: str, text: str, permission: Permission = "public") -> Builtin:
    node = leaf(PLUGIN, names.split()[0], names.split(), text, permission)
    if run in (_mute, _unmute):
        node["contexts"] = ["group"]
    return Builtin(node, run)


_ALL = (
    _builtin(_help, "help h 帮助", "查看命令: /help [json] [关键词] [page N]"),
    _builtin(_mute, "mute", "在本群停止闲聊: /mute [分钟]", "bot_admin"),
    _builtin(_plugins, "plugins", "列出已加载的插件"),
    _builtin(_reload, "reload", "重载配置和有改动的插件", "bot_admin"),
    _builtin(_unmute, "unmute", "解除本群的静音", "bot_admin"),
)
BY_TRIGGER = {trigger: command for command in _ALL for trigger in triggers(command.node)}


def nodes(directory: Directory) -> Iterator[CommandNode]:
    """Each built-in command, with the triggers that plugins have left it."""
    for node, _ in _ALL:
        if free := [trigger for trigger in triggers(node) if trigger not in directory.by_trigger]:
            yield {**node, "name": free[0], "aliases": free[1:]}

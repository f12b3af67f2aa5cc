"""Declare the set's commands, so that the bot can list, rename and guard them as any other."""

import re
from collections import defaultdict
from collections.abc import Iterator

import nonebot
from nonebot.matcher import Matcher
from nonebot.permission import SuperUser
from nonebot.plugin import Plugin
from nonebot.rule import CommandRule, ShellCommandRule

from homeagent.wire import extensions as x
from homeagent.wire.commands import leaf


def triggers_of(matcher: type[Matcher]) -> list[str]:
    """Those of one word. Any other rule is left for NoneBot to apply to each message."""
    separator = min(nonebot.get_driver().config.command_sep, default=".")
    rules = (checker.call for checker in matcher.rule.checkers)
    commands = (rule.cmds for rule in rules if isinstance(rule, CommandRule | ShellCommandRule))
    words = (separator.join(parts) for each in commands for parts in each)
    return sorted((word for word in words if word.split() == [word]), key=lambda w: (len(w), w))


def declared(bundle: str) -> Iterator[x.Command]:
    plugins = sorted(nonebot.get_loaded_plugins(), key=lambda plugin: plugin.module_name)
    holders: defaultdict[str, list[type[Matcher]]] = defaultdict(list)
    for matcher in (matcher for plugin in plugins for matcher in plugin.matcher):
        for trigger in triggers_of(matcher):
            holders[trigger].append(matcher)
    for plugin in plugins:
        title = plugin.metadata.name if plugin.metadata else plugin.name
        if _is_listed(plugin):
            yield _listing(bundle, plugin, title)
        for triggers in sorted(map(triggers_of, plugin.matcher)):
            if not (triggers := [each for each in triggers if each in holders]):
                continue
            sharing = [matcher for each in triggers for matcher in holders.pop(each, ())]
            is_closed, name = all(map(_is_for_superusers, sharing)), f"{plugin.name}.{triggers[0]}"
            node = leaf(bundle, name, triggers, title, "bot_admin" if is_closed else "public")
            yield x.Command(name=name, handler=name, node=node)


def _is_for_superusers(matcher: type[Matcher]) -> bool:
    return {type(checker.call) for checker in matcher.permission.checkers} == {SuperUser}


def _is_listed(plugin: Plugin) -> bool:
    return plugin.metadata is not None and plugin.metadata.type != "library"


def _listing(bundle: str, plugin: Plugin, title: str) -> x.Command:
    """The plugin's own words for `/help`, under a pattern that nothing matches."""
    about = [plugin.metadata.description, plugin.metadata.usage] if plugin.metadata else []
    text = "\n".join(str(part).strip() for part in about if part)
    node = leaf(bundle, plugin.name, [title or plugin.name], text)
    return x.Command(name=plugin.name, handler="", node=node, pattern=f"(?!){re.escape(title)}")

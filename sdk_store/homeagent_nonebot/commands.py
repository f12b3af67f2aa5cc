"""The set's commands, declared so that the bot can list, rename and guard them as any other."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from unicodedata import normalize

import nonebot
from nonebot.matcher import Matcher
from nonebot.permission import SuperUser
from nonebot.plugin import Plugin
from nonebot.rule import CommandRule, FullmatchRule, ShellCommandRule, StartswithRule

from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.commands import CommandNode, leaf


class Commands:
    """A command is one word after a prefix. NoneBot applies any other rule to each message."""

    def __init__(self, bundle: str, prefixes: Sequence[str]) -> None:
        self._bundle, self._prefixes = bundle, prefixes
        plugins = sorted(nonebot.get_loaded_plugins(), key=lambda plugin: plugin.module_name)
        # For each matcher that has triggers, how it expects each to be typed.
        self.spellings = {
            matcher: found
            for plugin in plugins
            for matcher in plugin.matcher
            if (found := {word: text for word, text in self._forms(matcher) if _is_word(word)})
        }
        self.declared = list(self._declare(plugins))
        # The triggers that the owner has renamed or switched off, or that another plugin has.
        self.lost: set[str] = set()

    def follow(self, update: x.State) -> None:
        if "catalog" in update:
            held = _triggers(node for node in update["catalog"] if node["plugin"] == self._bundle)
            self.lost = {word for each in self.spellings.values() for word in each} - held

    def trigger_for(self, node: CommandNode, typed: str) -> str:
        own = _triggers([node])
        return typed if typed in own else min(own & self.lost or own)

    def respelt(self, segments: x.Segments, typed: str, trigger: str) -> x.Segments:
        """NoneBot knows neither the owner's name for a command, nor a prefix in full width."""
        spelt = next(each[trigger] for each in self.spellings.values() if trigger in each)
        forms = [prefix + typed for prefix in self._prefixes] + [typed] * (typed != trigger)
        for index, segment in enumerate(segments):
            text = segment["data"]["text"] if segment["type"] == "text" else ""
            for form in forms:
                if (start := _narrow(text).find(_narrow(form))) >= 0:
                    new = messages.text(text[:start] + spelt + text[start + len(form) :])
                    return [*segments[:index], new, *segments[index + 1 :]]
            if text.strip():
                break
        return segments

    def trigger_in(self, text: str, matcher: type[Matcher]) -> str:
        """The one by which this matcher has been called, if it has any."""
        found = [word for word in self.spellings.get(matcher, ()) if word in text]
        return min(found, key=lambda word: (text.index(word), -len(word)), default="")

    def _forms(self, matcher: Any) -> Iterator[tuple[str, str]]:
        config, texts = nonebot.get_driver().config, list[str]()
        starts, separator = config.command_start, min(config.command_sep, default=".")
        start = next((each for each in self._prefixes if each in starts), max(starts, default=""))
        for rule in (checker.call for checker in matcher.rule.checkers):
            if isinstance(rule, CommandRule | ShellCommandRule):
                yield from ((word, start + word) for word in map(separator.join, rule.cmds))
            elif isinstance(rule, FullmatchRule | StartswithRule):
                texts += rule.msg
            elif type(rule).__name__ == "AlconnaRule" and (command := rule.command()):
                texts += [f"{prefix}{command.command}" for prefix in command.prefixes or [""]]
        for prefix in filter(None, self._prefixes):
            yield from ((text[len(prefix) :], text) for text in texts if text.startswith(prefix))

    def _declare(self, plugins: list[Plugin]) -> Iterator[x.Command]:
        seen: set[str] = set()
        for plugin in plugins:
            meta = plugin.metadata
            title = (meta and meta.name) or plugin.name
            if meta and meta.type != "library":
                # Its own words for `/help`, under a pattern that nothing matches.
                about = "\n".join(str(part).strip() for part in (meta.description, meta.usage))
                node = leaf(self._bundle, plugin.name, [title], about.strip())
                pattern = f"(?!){re.escape(title)}"
                yield x.Command(name=plugin.name, handler="", node=node, pattern=pattern)
            for words in sorted(list(self.spellings.get(each, ())) for each in plugin.matcher):
                if triggers := sorted(set(words) - seen, key=lambda word: (len(word), word)):
                    seen.update(triggers)
                    name = f"{plugin.name}.{triggers[0]}"
                    node = leaf(self._bundle, name, triggers, title)
                    is_closed = self._are_for_superusers(triggers)
                    yield x.Command(name=name, handler=name, node=node, admin_only=is_closed)

    def _are_for_superusers(self, triggers: list[str]) -> bool:
        sharing = (each for each, words in self.spellings.items() if words.keys() & triggers)
        return all(
            {type(c.call) for c in each.permission.checkers} == {SuperUser} for each in sharing
        )


def _is_word(text: str) -> bool:
    return text.split() == [text]


def _triggers(nodes: Iterable[CommandNode]) -> set[str]:
    return {word for node in nodes for word in (node["name"], *node["aliases"])}


def _narrow(text: str) -> str:
    return "".join(normalize("NFKC", character)[0] for character in text)

"""What happens in the runtime, for whoever is watching: a console, a log or a test."""

import re
import time
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, get_args

from hmapdev.runtime.logs.masks import HIDDEN as HIDDEN
from hmapdev.runtime.logs.masks import Masks

Kind = Literal[
    "log", "status", "warning", "error", "input", "stage", "tool", "output", "reply", "send"
]
Level = Literal["debug", "info", "warning", "error"]
LEVELS: tuple[str, ...] = get_args(Level)

_LEVELS: dict[Kind, Level] = {"warning": "warning", "error": "error"}
_COLOUR = re.compile(r"\x1b\[[0-9;:]*[mK]")


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


class JournalEntry(NamedTuple):
    kind: Kind
    plugin: str
    text: str
    data: Any = None
    level: Level = "info"
    time: float = 0


class Journal:
    def __init__(self) -> None:
        self.watchers: list[Callable[[JournalEntry], None]] = []
        self._masks = Masks()

    def record(
        self, kind: Kind, plugin: str, text: str, data: Any = None, *, level: Level = "info"
    ) -> None:
        """`level` is for what a plugin printed. Warnings and errors have their own."""
        if self.watchers:
            level = _LEVELS.get(kind, level)
            entry = JournalEntry(kind, plugin, self.redact(text), data, level, time.time())
            for watcher in self.watchers:
                watcher(entry)

    def hide(self, secrets: Iterable[Any], *, under: str = "") -> None:
        """Keep these JSON values out of all text, in place of those last given under that name."""
        self._masks.replace(under, secrets)

    def redact(self, text: str) -> str:
        return self._masks.apply(text)

    def redact_json(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(self.redact_json, value))
        if isinstance(value, dict):
            return {self.redact(str(key)): self.redact_json(item) for key, item in value.items()}
        if isinstance(value, str):
            return self.redact(value)
        is_secret = isinstance(value, int | float) and self.redact(str(value)) == HIDDEN
        return HIDDEN if is_secret else value

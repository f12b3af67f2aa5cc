"""What happens in the runtime, for whoever is watching: a console, a log or a test."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

Kind = Literal[
    "log", "status", "warning", "error", "input", "stage", "tool", "output", "reply", "send"
]
HIDDEN = "********"

# Hiding anything shorter would garble ordinary words and numbers.
_SHORTEST_SECRET = 4


class Entry(NamedTuple):
    kind: Kind
    plugin: str
    text: str
    data: Any = None


class Journal:
    def __init__(self) -> None:
        self.watchers: list[Callable[[Entry], None]] = []
        self._secrets: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def record(self, kind: Kind, plugin: str, text: str, data: Any = None) -> None:
        if self.watchers:
            entry = Entry(kind, plugin, self.redact(text), data)
            for watcher in self.watchers:
                watcher(entry)

    def hide(self, secrets: Iterable[str]) -> None:
        """Keep these values out of all text from now on. Logs come a line at a time."""
        lines = {line.strip() for secret in secrets for line in secret.splitlines()}
        if new := {line for line in lines if len(line) >= _SHORTEST_SECRET} - self._secrets:
            self._secrets |= new
            longest_first = sorted(self._secrets, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def redact(self, text: str) -> str:
        return self._pattern.sub(HIDDEN, text) if self._pattern else text

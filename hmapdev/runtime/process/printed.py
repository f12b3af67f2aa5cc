"""Turn what a plugin prints into journal entries, at a rate that leaves room for the others."""

import re
import time
from collections import deque
from collections.abc import Callable

from hmapdev.runtime.logs.journal import Journal, Level, without_colours

BURST_LINES = 2000
LINES_PER_SECOND = 200
LONGEST_LINE = 16 << 10
TAIL_LINES = 50

# A long line counts as several.
_BYTES_PER_LINE = 512
_NOTICE_SECONDS = 5
# Past this, a line is cut before it is masked, which could split a secret, so the cut is not shown.
_LONGEST_MASKED = 4 * LONGEST_LINE
_LEVEL_WORD = re.compile(r"\b(DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL)\b|^(Traceback|panic:) ")
_LEVELS: dict[str, Level] = {
    "DEBUG": "debug",
    "INFO": "info",
    "WARN": "warning",
    "WARNING": "warning",
}
# Room for a time and a logger's name before the level.
_LEVEL_COLUMNS = 48


class Printed:
    """`on_line` is given each line that is kept, already masked."""

    def __init__(self, plugin: str, journal: Journal, on_line: Callable[[str], None]) -> None:
        self.tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._plugin = plugin
        self._journal = journal
        self._on_line = on_line
        self._partial = b""
        self._level: Level = "info"
        self._is_indented = False
        self._allowance: float = BURST_LINES
        self._counted_at = self._noticed_at = time.monotonic()
        self._dropped = 0

    def feed(self, data: bytes) -> bool:
        """Take part of a stream. Gives whether the plugin is printing more than its share."""
        whole, newline, rest = (self._partial + data).rpartition(b"\n")
        self._partial = rest[:_LONGEST_MASKED]
        if newline:
            return self.add(whole)
        return len(rest) > _LONGEST_MASKED

    def add(self, lines: bytes) -> bool:
        """As `feed`, for whole lines without the last line end."""
        now = time.monotonic()
        earned = (now - self._counted_at) * LINES_PER_SECOND
        self._allowance, self._counted_at = min(self._allowance + earned, BURST_LINES), now
        start = 0
        while start <= len(lines) and self._allowance >= 1:
            end = lines.find(b"\n", start)
            if end < 0:
                end = len(lines)
            self._keep(lines[start:end])
            start = end + 1
        is_flooding = start <= len(lines)
        if is_flooding:
            self._drop(lines[start:])
        if now - self._noticed_at >= _NOTICE_SECONDS:
            self._notice()
        return is_flooding

    def close(self) -> None:
        if self._partial:
            self.add(self._partial)
        self._notice()

    def _keep(self, line: bytes) -> None:
        self._allowance -= 1 + min(len(line), LONGEST_LINE) // _BYTES_PER_LINE
        text = self._text(line)
        self.tail.append(text)
        self._journal.record("log", self._plugin, text, level=self._level_of(text))
        self._on_line(text)

    def _drop(self, lines: bytes) -> None:
        self._dropped += lines.count(b"\n") + 1
        # The very last line is often why the plugin died.
        self.tail.append(self._text(lines.rpartition(b"\n")[2]))

    def _text(self, line: bytes) -> str:
        text = line[:_LONGEST_MASKED].decode("utf-8", "replace").rstrip("\r")
        return self._journal.redact(without_colours(text))[:LONGEST_LINE]

    def _level_of(self, text: str) -> Level:
        """A traceback's indented lines, and the one that ends them, keep its level."""
        was_indented, self._is_indented = self._is_indented, text[:1].isspace()
        if self._is_indented:
            return self._level
        if found := _LEVEL_WORD.search(text, 0, _LEVEL_COLUMNS):
            self._level = _LEVELS.get(found[0], "error")
        elif not was_indented:
            self._level = "info"
        return self._level

    def _notice(self) -> None:
        if self._dropped:
            limit = f"over {LINES_PER_SECOND} a second"
            text = f"dropped {self._dropped:,} lines of {self._plugin}'s output, which was {limit}"
            self._journal.record("warning", self._plugin, text)
            self._dropped, self._noticed_at = 0, time.monotonic()

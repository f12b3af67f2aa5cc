"""Search and follow the home's logs. This needs no running runtime."""

import math
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from hmapdev.runtime.logs.entries import entry_around
from hmapdev.runtime.logs.files import LogLine, earlier_file, log_file
from hmapdev.runtime.logs.journal import LEVELS, Level

DEFAULT_ENTRIES = 200
POLL_SECONDS = 0.2

# Long enough for the rest of a traceback to be written.
_SETTLING_SECONDS = 0.03
# Some file systems round a file's time down.
_MTIME_SECONDS = 2
# Text that JSON stores as it is, and that `bytes.lower` folds as `str.lower` does.
_PLAIN = re.compile(r"[0-9a-z_\u3040-\u9fff]+")


class Search(NamedTuple):
    # None is all of them, and empty is the runtime.
    plugin: str | None = None
    text: str = ""
    # The lowest that is wanted.
    level: Level = "debug"
    since: float = 0
    until: float = math.inf

    def matches(self, entry: LogLine) -> bool:
        return (
            self.since <= entry.time <= self.until
            and LEVELS.index(entry.level) >= LEVELS.index(self.level)
            and self.text.lower() in entry.text.lower()
        )


class LogReader:
    """Gives entries, the oldest first."""

    def __init__(self, folder: Path, search: Search) -> None:
        self._folder = folder
        self._search = search
        self._open: dict[Path, BinaryIO] = {}

    def close(self) -> None:
        for file in self._open.values():
            file.close()

    def last(self, count: int) -> list[LogLine]:
        found: list[LogLine] = []
        search = self._search
        for path in self._paths():
            stored = self._unread(path)
            with suppress(FileNotFoundError):
                if earlier_file(path).stat().st_mtime > search.since - _MTIME_SECONDS:
                    stored = earlier_file(path).read_bytes().splitlines() + stored
            found += reversed(list(islice(_newest_first(stored, search), count)))
            found = sorted(found, key=lambda entry: entry.time)[max(0, len(found) - count) :]
            if found and len(found) == count:
                search = search._replace(since=found[0].time)
        return found

    def new(self) -> list[LogLine]:
        """What has been written since the last read."""
        grown = {path: stored for path in self._paths() if (stored := self._unread(path))}
        if grown:
            time.sleep(_SETTLING_SECONDS)
        found: list[LogLine] = []
        for path, stored in grown.items():
            found += reversed(list(_newest_first(stored + self._unread(path), self._search)))
        return sorted(found, key=lambda entry: entry.time)

    def _paths(self) -> list[Path]:
        plugin, since = self._search.plugin, self._search.since
        paths = [log_file(self._folder, plugin or "")]
        if plugin is None:
            paths += self._folder.glob("plugins/*.log")
        return [path for path in paths if _written_at(path) > since - _MTIME_SECONDS]

    def _unread(self, path: Path) -> list[bytes]:
        try:
            current = path.stat()
        except FileNotFoundError:
            return []
        lines = []
        file = self._open.get(path)
        if file and not os.path.samestat(current, os.fstat(file.fileno())):
            with self._open.pop(path):
                lines = _whole_lines(file)
        with suppress(FileNotFoundError):
            if path not in self._open:
                self._open[path] = path.open("rb")
            lines += _whole_lines(self._open[path])
        return lines


def _written_at(path: Path) -> float:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime
    return math.inf  # The file before it may still be there.


def _whole_lines(file: BinaryIO) -> list[bytes]:
    *lines, unfinished = file.read().split(b"\n")
    file.seek(-len(unfinished), os.SEEK_CUR)
    return lines


def _newest_first(stored: list[bytes], search: Search) -> Iterator[LogLine]:
    end = len(stored)
    for index in reversed(_candidates(stored, search)):
        if index < end:
            end, entry = entry_around(stored, index, end)
            if entry and entry.time < search.since:
                return
            if entry and search.matches(entry):
                yield entry


def _candidates(stored: list[bytes], search: Search) -> Sequence[int]:
    """A line of each entry that may match. Decoding every line would take ten times as long."""
    with_text: Sequence[int] = range(len(stored))
    for word in map(str.encode, _PLAIN.findall(search.text.lower().partition("\n")[0])):
        with_text = [n for n in with_text if word in stored[n].partition(b'"text"')[2].lower()]
    if search.level not in ("warning", "error"):
        return with_text
    has_level = re.compile(b'"error"' if search.level == "error" else b'"(?:error|warning)"')
    return min(with_text, [n for n, line in enumerate(stored) if has_level.search(line)], key=len)

"""A folder of files, held to a count, a total size and an age. The folder is its only state."""

import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from homeagent_xiaoqing.files import Place, atomic_write_bytes, keyed_path_lock
from homeagent_xiaoqing.limits import Limits

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")


@dataclass(frozen=True)
class FileCacheLimits(Limits):
    max_entries: int
    max_bytes: int
    ttl_seconds: float


class _Entry(NamedTuple):
    used_at: float
    name: str
    size: int


class BoundedFileCache:
    def __init__(self, directory: Place, limits: FileCacheLimits) -> None:
        self.directory = Path(directory)
        self.limits = limits

    def get_any(self, names: Iterable[str]) -> Path | None:
        """The first of these files that is there."""
        paths = list(map(self._path, names))
        with keyed_path_lock(self.directory):
            self._prune()
            return next(filter(_refresh, paths), None)

    def put(self, name: str, payload: bytes) -> Path | None:
        """None if the payload alone is over the limit."""
        path = self._path(name)
        if len(payload) > self.limits.max_bytes:
            return None
        with keyed_path_lock(self.directory):
            atomic_write_bytes(path, payload)
            self._prune(sparing=name)
        return path

    def put_if_absent(self, name: str, payload: bytes) -> tuple[Path | None, bool]:
        """The file, and whether this call wrote it."""
        path = self._path(name)
        if len(payload) > self.limits.max_bytes:
            return None, False
        with keyed_path_lock(self.directory):
            if not _refresh(path):
                return self.put(name, payload), True
            self._prune(sparing=name)
        return path, False

    def prune(self) -> None:
        with keyed_path_lock(self.directory):
            self._prune()

    def _path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise ValueError("a cached file's name has 1 to 128 letters, digits, '.', '_' or '-'")
        return self.directory / name

    def _prune(self, sparing: str = "") -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        entries, limits = sorted(self._entries()), self.limits
        count, size = len(entries), sum(entry.size for entry in entries)
        oldest_allowed = time.time() - limits.ttl_seconds
        for entry in entries:
            is_full = count > limits.max_entries or size > limits.max_bytes
            if entry.name != sparing and (is_full or entry.used_at < oldest_allowed):
                (self.directory / entry.name).unlink(missing_ok=True)
                count -= 1
                size -= entry.size

    def _entries(self) -> Iterator[_Entry]:
        for name in os.listdir(self.directory):
            with suppress(FileNotFoundError):  # Plugins delete files without the lock.
                status = (self.directory / name).lstat()
                if stat.S_ISREG(status.st_mode) and not name.startswith("."):
                    yield _Entry(status.st_mtime, name, status.st_size)


def _refresh(path: Path) -> bool:
    """Mark a file as just used. False if there is no regular file of that name."""
    with suppress(FileNotFoundError):
        if stat.S_ISREG(path.lstat().st_mode):
            os.utime(path)
            return True
    return False

"""A file as a walk found it, so that the steps after need not look at the disk again."""

import os
import time

from hmapdev.base.files import is_settled

# Opening a file this small costs more than holding its content.
KEPT_SIZE = 4096


class File:
    __slots__ = ("_content", "path", "stamp", "status")

    def __init__(self, path: str, status: os.stat_result) -> None:
        self.path = path
        self.status = status
        self.stamp = stamp_of(status) if is_settled(status, time.time_ns()) else ""
        """Text that any later edit changes, or "" if the file is too fresh to promise that."""
        self._content: bytes | None = None

    @property
    def executable(self) -> bool:
        return bool(self.status.st_mode & 0o100)

    def read(self, limit: int | None = None) -> bytes:
        """The content, or its first `limit` bytes."""
        if self._content is not None:
            return self._content[:limit]
        size = self.status.st_size
        if limit is not None and size > max(limit, KEPT_SIZE):
            return _read_start(self.path, limit)
        content = _read_start(self.path, size + 1)
        if len(content) != size:  # It is being edited.
            with open(self.path, "rb") as file:
                return file.read(limit)
        if size <= KEPT_SIZE:
            self._content = content
        return content[:limit]


def stamp_of(status: os.stat_result) -> str:
    """Any write moves the change time, and no program can set that back."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def stamp_at(path: os.PathLike[str]) -> str:
    """Empty if there is no such file."""
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return ""


def _read_start(path: str, size: int) -> bytes:
    """Three system calls, where `open` and `read` make eight."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)

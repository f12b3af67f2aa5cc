"""Writes that a crash cannot leave half done, and locks between processes."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# The coarsest file systems keep times to two seconds.
SETTLED_NS = 3_000_000_000
# A bundle is written in thousands of small pieces.
_BUFFER_SIZE = 256 << 10


def is_settled(status: os.stat_result, now_ns: int) -> bool:
    """Whether any edit from `now_ns` on is sure to change the file's times."""
    return now_ns - max(status.st_mtime_ns, status.st_ctime_ns) > SETTLED_NS


def draft_of(path: Path) -> Path:
    """A fresh, hidden name beside `path`, for building what will be renamed to it."""
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")


@contextmanager
def replacing(path: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` only if the block succeeds."""
    draft = draft_of(path)
    try:
        with _open_held(draft, mode) as file:
            yield file
            file.flush()
            draft.replace(path)
    except OSError as error:
        if error.filename in (None, draft, str(draft)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _open_held(draft: Path, mode: int) -> BinaryIO:
    """Create a draft and lock it, which tells `clear_drafts` that its writer lives."""
    while True:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with suppress(OSError):  # A disk with no locks also keeps `clear_drafts` off.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if draft.exists():
            return open(descriptor, "wb", buffering=_BUFFER_SIZE)
        os.close(descriptor)  # It was cleared in the moment before the lock.


def clear_drafts(folder: Path, names: str) -> None:
    """Delete what killed runs left half written, of the files that the regex `names` matches."""
    for name in os.listdir(folder):
        if name.endswith(".tmp") and re.fullmatch(rf"\.(?:{names})\.[0-9a-f]{{8}}\.tmp", name):
            with suppress(OSError), locked(folder / name, wait=False):
                (folder / name).unlink()


def write_atomic(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    with replacing(path, mode=mode) as file:
        file.write(data)


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a folder or a file against other processes. The lock dies with its holder.

    Without `wait`, raises `BlockingIOError` if another process holds it.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)

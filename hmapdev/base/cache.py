"""Keep the cache within bounds.

The cache has a folder per section. Each file or folder directly inside a section is one item,
which is kept or deleted whole, the least recently used first.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from hmapdev.base.files import locked
from hmapdev.base.locations import cache_dir

MAX_SIZE = 2 << 30
# Only these are ever deleted from, in case the cache is pointed at a folder with other files.
SECTIONS = (
    "bytecode",
    "checks",
    "compressed",
    "vendor",
    "go",
    "rawfiles",
    "interpreters",
    "channels",
    "sources",
)

_HOUR = 3600
_LONGEST_UNUSED = 30 * 24 * _HOUR
_PRUNE_EVERY = 24 * _HOUR
# An item used this recently may be in a running build's hands.
_IN_USE = _HOUR / 6
_BLOCK = 4096
# Touched at each pruning, and given a line for each large addition since.
_PRUNED, _ADDED = ".pruned", ".added"


def section(name: str) -> Path:
    """The folder of one of `SECTIONS`, which may not exist yet."""
    return cache_dir() / name


def mark_used(item: Path) -> None:
    with suppress(OSError):
        os.utime(item)


def prune(grown_by: int = 0) -> None:
    """Call after using the cache, with the bytes added if they are many.

    It prunes only once a day, or when an eighth of the limit has been added.
    """
    root = cache_dir()
    with suppress(OSError):
        if not (root / _PRUNED).exists():
            (root / _PRUNED).touch()
        age = abs(time.time() - (root / _PRUNED).stat().st_mtime)
        has_grown = grown_by > 0 and _note_growth(root, grown_by) >= MAX_SIZE // 8
        if has_grown or age > _PRUNE_EVERY:
            with locked(root, wait=False):
                (root / _PRUNED).touch()
                (root / _ADDED).unlink(missing_ok=True)
                _evict(root)


def _note_growth(root: Path, size: int) -> int:
    """Return the bytes added since the last pruning. Appending is safe among processes."""
    with (root / _ADDED).open("ab") as file:
        file.write(b"%d\n" % size)
    return sum(int(line) for line in (root / _ADDED).read_bytes().split() if line.isdigit())


def _evict(root: Path) -> None:
    items = []
    for name in SECTIONS:
        for item in (root / name).glob("*"):
            with suppress(OSError, RecursionError):  # A plugin chooses how deep its bytecode is.
                status = item.lstat()
                # Bytecode is only ever read, so its access time is the sign of use.
                used = status.st_mtime if item.is_dir() else max(status.st_mtime, status.st_atime)
                items.append((time.time() - used, _size(item), item))
    total = 0
    for idle, size, item in sorted(items):
        total += size
        if idle > _LONGEST_UNUSED or (total > MAX_SIZE and idle > _IN_USE):
            with suppress(OSError):
                _delete(item)


def _size(item: Path) -> int:
    inside = (os.path.join(top, name) for top, _, names in os.walk(item) for name in names)
    return sum(max(_BLOCK, os.lstat(path).st_size) for path in (str(item), *inside))


def _delete(item: Path) -> None:
    if item.is_dir() and not item.is_symlink():
        # Renamed first, so that nobody finds a half-deleted folder under its proper name.
        shutil.rmtree(item.rename(item.with_name(f".{os.urandom(4).hex()}.old")))
    else:
        item.unlink()

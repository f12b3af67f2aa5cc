"""Walk, copy and delete folders that a plugin can write, never through a link that it left."""

import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hmapdev.base import libc
from hmapdev.base.errors import HmapError

Transfer = Callable[[Path, Path], None]

# With more files, it is quicker to flush their whole disk.
_MOST_SINGLE_FLUSHES = 32


def names(folder: Path, prefix: str = "", *, leaving: str = "") -> Iterator[str]:
    """Files, links and empty folders. Bytecode, sockets and pipes are not worth keeping."""
    entries = [entry for entry in os.scandir(folder / prefix) if entry.name != leaving]
    if prefix and not entries:
        yield prefix.rstrip("/")
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if entry.name != "__pycache__":
                yield from names(folder, f"{prefix}{entry.name}/")
        elif entry.is_symlink() or entry.is_file():
            yield prefix + entry.name


def is_larger(folder: Path, limit: int) -> bool:
    size = 0
    for name in names(folder):
        size += (folder / name).lstat().st_size
        if size > limit:
            return True
    return False


def room_for(folder: Path, name: str) -> Path:
    """The path of `name`, with its parents made."""
    path = folder / name
    if not path.parent.resolve().is_relative_to(folder.resolve()):
        raise HmapError(f"cannot write {name}: a link leads it out of the plugin's folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def copy(source: Path, target: Path) -> None:
    if is_folder(source):
        target.mkdir(exist_ok=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def link(source: Path, target: Path) -> None:
    """A copy that needs no room on the disk. It is only safe if neither will be written."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # Not every disk has hard links, and no folder has.
        copy(source, target)


def move(source: Path, target: Path) -> None:
    """It can be repeated after a kill."""
    if is_folder(source):
        target.mkdir(exist_ok=True)
    else:
        target.unlink(missing_ok=True)
        shutil.move(source, target)


@contextmanager
def copier(*, durable: bool) -> Iterator[Transfer]:
    """Durable copies outlast a power cut once the block ends, so their originals can go."""
    copies = []

    def copy_and_note(source: Path, target: Path) -> None:
        copy(source, target)
        if not target.is_symlink():
            copies.append(target)

    yield copy_and_note if durable else copy
    if len(copies) > _MOST_SINGLE_FLUSHES and sys.platform == "linux":
        with _opened(copies[0]) as descriptor:
            libc.call("syncfs", descriptor, purpose="write the copies to the disk")
    else:
        for path in copies:
            flush(path)


def flush(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def copy_all(source: Path, target: Path, chosen: Iterable[str], transfer: Transfer = copy) -> None:
    """Copy some of the `names` of `source` into an empty or missing folder."""
    chosen = list(chosen)
    for parent in {"", *map(os.path.dirname, chosen)}:
        (target / parent).mkdir(parents=True, exist_ok=True)
    for name in chosen:
        transfer(source / name, target / name)
    copy_folder_modes(source, target, chosen)


def copy_folder_modes(source: Path, target: Path, chosen: Iterable[str]) -> None:
    """A private folder stays private. Each stays writable for us, so that it can be cleared."""
    for name in {place for each in chosen for place in (each, *parents(each))}:
        if is_folder(target / name) and is_folder(source / name):
            (target / name).chmod((source / name).stat().st_mode | stat.S_IRWXU)


def parents(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def remove(path: Path) -> None:
    """Delete whatever is there, read-only folders included."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        empty(path)
        path.rmdir()


def empty(folder: Path) -> None:
    for path in list(folder.iterdir()):
        remove(path)


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()

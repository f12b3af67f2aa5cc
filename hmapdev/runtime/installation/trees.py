"""Walk and copy folders that a plugin can write, so never through a link that it left there."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from hmapdev.base.errors import HmapError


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


def copy(source: Path | str, target: Path | str) -> None:
    if stat.S_ISDIR(os.lstat(source).st_mode):
        os.makedirs(target, exist_ok=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def link(source: Path, target: Path) -> None:
    """A copy that needs no room on the disk. It is only safe if neither will be written."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # Not every disk has hard links, and no folder has.
        copy(source, target)


def copy_all(source: Path, target: Path, chosen: Iterable[str]) -> None:
    """Copy some of the `names` of `source` into an empty or missing folder."""
    chosen = list(chosen)
    for parent in {"", *map(os.path.dirname, chosen)}:
        (target / parent).mkdir(parents=True, exist_ok=True)
    for name in chosen:
        copy(f"{source}/{name}", f"{target}/{name}")

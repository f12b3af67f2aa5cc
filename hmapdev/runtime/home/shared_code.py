"""Keep one copy of the SDKs, packages and interpreters that a home's bundles carry.

Each set of files is an item of the home's `packages` folder, named for its digest, and the plugin's
folder has links to it. Plugins can read that folder's items, and never write to them. Items that
have a file in common share it through a hard link.
"""

import filecmp
import hashlib
import json
import os
import threading
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from hmapdev.base.files import draft_of
from hmapdev.bundle.filelist import FILE_LIST, FileList, parse_file_list
from hmapdev.bundle.launcher import INTERPRETER, LIBRARY, SDK_FOLDER
from hmapdev.runtime.home import trees
from hmapdev.runtime.home.folder import Home

_PRIVATE, _SDK = SDK_FOLDER.split("/")
# From plugins/NAME/.hmap. Being relative, it still holds in a home that has been moved.
_TO_PACKAGES = "../../../packages"


class SharedCode:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._changes = 0
        self._adopting = threading.Lock()

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        """Wraps each change to the plugins. The last to end deletes the items left unused."""
        self._changes += 1
        try:
            yield
        finally:
            self._changes -= 1
            if not self._changes and (unused := self._unused()):
                async with self._home.scratch_folder() as scratch:
                    for item in unused:
                        item.rename(scratch / item.name)

    def share(self, unpacked: Path) -> None:
        """Call this before the plugin has run, while its file list is known to be true.

        `unpacked` is in a scratch folder, where copies that are not needed are left beside it.
        """
        private = unpacked / _PRIVATE
        if not ((unpacked / FILE_LIST).is_file() and os.path.lexists(private / _SDK)):
            return
        if self._home.plugins.is_symlink():  # No relative link would lead from there.
            return
        listed = parse_file_list((unpacked / FILE_LIST).read_bytes(), FILE_LIST)
        self._home.packages.mkdir(exist_ok=True)
        interpreters = [[name] for name in _names_like(unpacked, INTERPRETER)]
        for names in ([_SDK], library_names(unpacked), *interpreters):
            # The SDK of a plugin that was migrated is shared already.
            parts = [name for name in names if trees.is_folder(private / name)]
            if not parts:
                continue
            with self._adopting:
                item = _adopt(private, parts, listed, self._home.packages)
            for part in parts:
                if (private / part).exists():
                    (private / part).rename(draft_of(unpacked))
                (private / part).symlink_to(f"{_TO_PACKAGES}/{item}/{part}")

    def _unused(self) -> list[Path]:
        home = self._home
        users = [*home.plugins.iterdir(), *home.versions.glob("*/*"), *home.undo.glob("*/*")]
        users += [*home.snapshots.glob("*/*/folder"), *home.undo.glob("*/*/folder")]
        used = {item for folder in users for item in items_of(folder)}
        return [item for item in home.packages.glob("*") if item.name not in used]


def library_names(folder: Path) -> list[str]:
    return _names_like(folder, LIBRARY)


def _names_like(folder: Path, stem: str) -> list[str]:
    with suppress(OSError):  # A plugin may have made its folder unreadable.
        names = os.listdir(folder / _PRIVATE)
        return sorted(name for name in names if f"{_PRIVATE}/{name}".partition("-")[0] == stem)
    return []


def item_of(folder: Path, part: str) -> str | None:
    """The item that `.hmap/PART` leads to. A plugin can change its links, so this checks."""
    with suppress(OSError, ValueError):
        start, item, end = os.readlink(folder / _PRIVATE / part).rsplit("/", 2)
        if (start, end) == (_TO_PACKAGES, part) and item.isalnum():
            return item
    return None


def items_of(folder: Path) -> set[str]:
    parts = (_SDK, *library_names(folder), *_names_like(folder, INTERPRETER))
    found = (item_of(folder, part) for part in parts)
    return {item for item in found if item}


def _adopt(private: Path, parts: list[str], listed: FileList, packages: Path) -> str:
    """Give the name of these folders' item. If there is none yet, they are moved to become it."""
    prefixes = tuple(f"{_PRIVATE}/{part}/" for part in parts)
    files = {
        name.removeprefix(f"{_PRIVATE}/"): (digest, name in listed.executables)
        for name, digest in listed.digests.items()
        if name.startswith(prefixes)
    }
    item = packages / hashlib.sha256(json.dumps(sorted(files.items())).encode()).hexdigest()[:40]
    if item.exists():
        # Installing again is how a damaged file is mended.
        for name in files:
            if not _is_same(f"{private}/{name}", f"{item}/{name}"):
                (item / name).parent.mkdir(parents=True, exist_ok=True)
                (private / name).replace(item / name)
        return item.name
    others = [str(other) for other in packages.iterdir() if (other / parts[0]).exists()]
    for name in files:
        _link_to_twin(f"{private}/{name}", (f"{other}/{name}" for other in others))
    draft = draft_of(item)
    draft.mkdir()
    for part in parts:
        (private / part).rename(draft / part)
    draft.rename(item)
    return item.name


def _link_to_twin(path: str, candidates: Iterable[str]) -> None:
    for twin in candidates:
        if _is_same(path, twin):
            with suppress(OSError):  # Not every file system has hard links.
                link = draft_of(Path(path))
                os.link(twin, link)
                link.replace(path)
            return


def _is_same(path: str, other: str) -> bool:
    try:
        same_mode = os.stat(other).st_mode == os.stat(path).st_mode
        return same_mode and filecmp.cmp(path, other, shallow=False)
    except OSError:
        return False

"""Keep this machine's plugin unpacked in `build/`, rewriting only what changed.

The file list there says which files a build wrote. No other file is ever deleted.
"""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hmapdev.base.archives.members import create_file, make_folders
from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked, write_atomic
from hmapdev.base.platforms import host_platform
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.filelist import FILE_LIST, FileList, Record, parse_file_list
from hmapdev.bundle.manifest import BINARY
from hmapdev.project.files import BUILD_FOLDER


def require_room(root: Path, entries: Sequence[Entry]) -> None:
    """Refuse to overwrite the author's own files, if `build/` holds some."""
    folder = root / BUILD_FOLDER
    if not folder.is_dir():
        return
    # Unlocked, another build's files could appear between reading the list and looking for them.
    with locked(folder):
        ours = {BINARY, *_listed(folder).digests}  # Upstream's tool leaves its binary here.
        for entry in entries:
            if entry.name in ours or not os.path.lexists(path := folder / entry.name):
                continue
            if not any(name.startswith(f"{entry.name}/") for name in ours):
                raise HmapError(
                    f"{path} is in the way, and hmapdev did not write it",
                    hint="Move it elsewhere: build/ holds the unpacked plugin.",
                )


def sync(root: Path, entries: Sequence[Entry], digests: Mapping[str, str], record: Record) -> None:
    folder = root / BUILD_FOLDER
    placed = _as_installed(entries)
    wanted = FileList(
        record,
        {name: digests[entry.name] for name, entry in placed.items()},
        frozenset(name for name, entry in placed.items() if entry.executable),
    )
    folder.mkdir(exist_ok=True)
    with locked(folder):
        (folder / FILE_LIST).parent.mkdir(exist_ok=True)
        old = _listed(folder)
        stale = _stale(folder, old, wanted)
        if not stale and old == wanted:
            return
        if not old.digests.keys() >= set(stale):
            # Claimed first, so that they are known to be ours even if this build is killed.
            claimed = old._replace(digests=old.digests | dict.fromkeys(stale, ""))
            write_atomic(folder / FILE_LIST, claimed.encode())
        _delete(folder, old.digests.keys() - placed.keys())
        make_folders(folder, stale)
        for name in stale:
            _write(f"{folder}/{name}", placed[name])
        write_atomic(folder / FILE_LIST, wanted.encode())


def _write(path: str, entry: Entry) -> None:
    try:
        create_file(path, [entry.read()], executable=entry.executable)
    except FileExistsError:
        os.unlink(path)
        create_file(path, [entry.read()], executable=entry.executable)


def remove(root: Path) -> bool:
    """Delete what builds wrote. Returns whether there was any."""
    folder = root / BUILD_FOLDER
    if not (folder / FILE_LIST).is_file():
        return False
    with locked(folder):
        _delete(folder, _listed(folder).digests)
        shutil.rmtree((folder / FILE_LIST).parent)
        with suppress(OSError):
            folder.rmdir()
    return True


def _as_installed(entries: Sequence[Entry]) -> dict[str, Entry]:
    """Of a multi-platform bundle's binaries, the kernel keeps its own, under the plain name."""
    placed = {entry.name: entry for entry in entries}
    if BINARY not in placed and (own := placed.get(".".join((BINARY, *host_platform())))):
        placed = {name: e for name, e in placed.items() if not name.startswith(f"{BINARY}.")}
        placed[BINARY] = own
    return placed


def _listed(folder: Path) -> FileList:
    path = folder / FILE_LIST
    if not path.is_file():
        return FileList(Record(), {}, frozenset())
    try:
        return parse_file_list(path.read_bytes(), str(path))
    except HmapError as error:
        raise HmapError(error.message, hint=error.hint or f"Delete {folder}.") from None


def _stale(folder: Path, old: FileList, wanted: FileList) -> list[str]:
    """The files to write: new, changed, or touched since the list was written."""
    listed_at = (folder / FILE_LIST).stat().st_ctime_ns if old.digests else 0
    flipped = old.executables ^ wanted.executables

    def is_touched(name: str) -> bool:
        try:
            return os.lstat(f"{folder}/{name}").st_ctime_ns > listed_at
        except OSError:
            return True

    return [
        name
        for name, digest in wanted.digests.items()
        if old.digests.get(name) != digest or name in flipped or is_touched(name)
    ]


def _delete(folder: Path, names: Collection[str]) -> None:
    """Delete files, and the folders that this leaves empty, but nothing outside `folder`."""
    top = folder.resolve()
    parents = {name: top / name for name in {os.path.dirname(name) for name in names}}
    inside = {name: path for name, path in parents.items() if path.resolve().is_relative_to(top)}
    for name in names:
        if os.path.dirname(name) in inside:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(top / name)
    for path in inside.values():
        # This stops short of `folder` itself, which still holds the file list.
        with suppress(OSError):
            os.removedirs(path)

"""Keep what a plugin or its user wrote in the plugin's folder, across an upgrade."""

import itertools
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from hmapdev.base.digests import sha256_of
from hmapdev.base.documents import parse_json
from hmapdev.bundle.filelist import FILE_LIST
from hmapdev.bundle.manifest import BINARY, MANIFEST

_PRIVATE = ".hmap"
# In the form of a bundle's own file list, for a bundle that came without one.
_SHIPPED = f"{_PRIVATE}/shipped.json"
_ADDED = f"{_PRIVATE}/added.json"
_CODE = (".py", ".lua", BINARY, MANIFEST, "_manifest.json")


def record_shipped(folder: Path) -> None:
    """Note which files came from the bundle, straight after unpacking."""
    if not (folder / FILE_LIST).exists():
        files = {name: _digest(folder / name) for name in _names(folder)}
        _record(folder / _SHIPPED, files)


def add(folder: Path, files: Mapping[str, Path], previous: Path) -> list[str]:
    """Copy a project's local files in, apart from those that `previous` was given as they are now.

    A copy that was edited in the home is kept as `NAME.old`, or `NAME.2.old` and so on. Gives
    the names of those.
    """
    before = _recorded(previous / _ADDED)
    digests = {name: _digest(source) for name, source in files.items()}
    displaced, shipped = [], _shipped(folder) if before else {}
    for name in before.keys() - files.keys():
        if _digest(folder / name) == before[name] and name not in shipped:
            (folder / name).unlink()
    for name, source in files.items():
        target = folder / name
        if (current := _digest(target)) and digests[name] in (current, before.get(name)):
            continue
        if current and current != before.get(name):
            names = (f"{target}.{n}.old" if n > 1 else f"{target}.old" for n in itertools.count(1))
            kept = target.rename(next(name for name in names if not os.path.lexists(name)))
            displaced.append(str(kept.relative_to(folder)))
        # It may be a link to the previous version's copy.
        target.unlink(missing_ok=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)
    if digests:
        _record(folder / _ADDED, digests)
    return displaced


def share(folder: Path, spare: Path) -> None:
    """Bring a copy of an earlier version up to date with the local files that are not code."""
    shipped = _shipped(folder)
    for name in _names(folder):
        if name not in shipped and not name.endswith(_CODE):
            _link(folder / name, spare / name)


def carry_over(old: Path, new: Path) -> None:
    """Link local files into `new`, leaving `old` as it is.

    Where the new bundle has the same name, its code wins and the local copy becomes `NAME.old`.
    For any other file the local copy wins, and a changed one from the bundle becomes `NAME.new`.
    """
    shipped, shipping = _shipped(old), _shipped(new)
    for name in _names(old):
        source, target = old / name, new / name
        digest = _digest(source) if name in shipped or name in shipping else None
        if digest and digest in (shipped.get(name), shipping.get(name)):
            continue
        if name == BINARY and name not in shipped:
            continue  # A multi-platform bundle lists it under another name.
        if name in shipping and not name.endswith(_CODE):
            if shipping[name] != shipped.get(name):
                target.replace(f"{target}.new")
        elif os.path.lexists(target):
            if name.endswith((".new", ".old")):
                continue  # This upgrade has just made a fresher one.
            target = target.with_name(f"{target.name}.old")
        _link(source, target)


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        target.mkdir(exist_ok=True)
        return
    target.unlink(missing_ok=True)
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # Not every disk has hard links.
        shutil.copy2(source, target, follow_symlinks=False)


def _shipped(folder: Path) -> dict[str, str]:
    return _recorded(folder / FILE_LIST) or _recorded(folder / _SHIPPED)


def _record(path: Path, digests: dict[str, str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"format": 1, "files": digests}))


def _recorded(path: Path) -> dict[str, str]:
    return dict(parse_json(path.read_bytes(), path)["files"]) if path.exists() else {}


def _names(folder: Path, prefix: str = "") -> Iterator[str]:
    """Files, links and empty folders, but not bytecode nor what hmapdev put in `.hmap`."""
    entries = list(os.scandir(folder / prefix))
    if prefix and not entries:
        yield prefix.rstrip("/")
    for entry in entries:
        name = prefix + entry.name
        if name == _PRIVATE or entry.name == "__pycache__":
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _names(folder, f"{name}/")
        else:
            yield name


def _digest(path: Path) -> str:
    return "" if path.is_symlink() or not path.is_file() else sha256_of(path)

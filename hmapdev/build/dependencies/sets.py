"""A set of installed packages, for one lock and environment, as the cache keeps it."""

import os
from pathlib import Path
from typing import NamedTuple

import msgspec

from hmapdev.base import cache
from hmapdev.base.found import File
from hmapdev.bundle.entries import Entry

INDEX, FILES = "index.json", "lib"


class Distribution(msgspec.Struct, frozen=True):
    name: str
    version: str
    needed_by: tuple[str, ...]
    modules: frozenset[str]
    """The top-level names that it provides."""
    has_hook: bool
    """Whether a .pth file of its runs code, which may provide any other name."""
    floor: tuple[int, ...]
    """The oldest glibc or macOS that it runs on."""
    files: dict[str, str]
    """Each one's hash."""
    executables: frozenset[str]
    scripts: tuple[str, ...]
    """Python programs in `bin/`, which are not among `files` since they move to the bundle's."""
    fingerprint: str
    """Equal for equal files."""


class Vendored(msgspec.Struct, frozen=True):
    distributions: tuple[Distribution, ...]
    minors: frozenset[int]
    """Every Python 3 that it works on."""
    portable: bool
    """Whether it also works on the other platforms."""
    folder: str = ""
    found: dict[str, File] = {}
    """The files in `folder`, as `load` saw them. Neither field is filled in the index."""

    @property
    def modules(self) -> set[str]:
        return {module for each in self.distributions for module in each.modules}


class Layout(NamedTuple):
    """Several sets, as one bundle holds them."""

    entries: list[Entry]
    portable: bool
    """Whether it works on any platform."""
    per_python: bool
    """Whether it works only on the very Pythons that it was made for."""


def load(folder: Path) -> Vendored | None:
    """None if the set is missing, or a file has gone or changed since the index was written."""
    try:
        vendored = msgspec.json.decode((folder / INDEX).read_bytes(), type=Vendored)
        names = (name for each in vendored.distributions for name in (*each.files, *each.scripts))
        paths = {name: f"{folder}/{FILES}/{name}" for name in names}
        found = {name: File(path, os.stat(path)) for name, path in paths.items()}
        times = (file.status.st_mtime_ns for file in found.values())
        if max(times, default=0) > (folder / INDEX).stat().st_mtime_ns:
            return None
    except (OSError, ValueError):
        return None
    cache.mark_used(folder)
    return msgspec.structs.replace(vendored, folder=str(folder / FILES), found=found)

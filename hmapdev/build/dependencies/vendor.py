"""Sets of installed packages, one per lock and platform, kept in the cache."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from hmapdev import __version__
from hmapdev.base import cache
from hmapdev.base.platforms import Platform
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.lock import Lock
from hmapdev.bundle.entries import Entry
from hmapdev.project.model import Project
from hmapdev.project.problems import Report

LIBRARY = ".hmap/lib"
INDEX, FILES = "index.json", "lib"


class Distribution(msgspec.Struct, frozen=True):
    name: str
    modules: frozenset[str]
    """The top-level names that it provides."""
    files: tuple[str, ...]
    executables: frozenset[str]
    fingerprint: str
    """Equal for equal files."""


class Vendored(msgspec.Struct, frozen=True):
    distributions: tuple[Distribution, ...]
    minor: int
    """The Python 3 that it was chosen for."""
    minors: tuple[int, ...]
    """Every Python 3 that it works on."""
    portable: bool
    """Whether it also works on the other platforms."""
    folder: str = ""

    @property
    def modules(self) -> set[str]:
        return {module for each in self.distributions for module in each.modules}


def vendor(
    lock: Lock, platforms: Sequence[Platform], project: Project, options: Options
) -> dict[Platform, Vendored]:
    """A platform whose packages cannot be had is reported and left out."""
    identity = hashlib.sha256(msgspec.json.encode((__version__, lock))).hexdigest()[:32]
    folders = {p: cache.section("vendor") / f"{identity}-{p.os}-{p.arch}" for p in platforms}
    found = {platform: load(folder) for platform, folder in folders.items()}
    if missing := {platform: folders[platform] for platform in platforms if not found[platform]}:
        from hmapdev.build.dependencies.install import install_all

        for failure in install_all(lock, missing, project.root, options):
            project.report.error("dependency", failure.message, hint=failure.hint)
        found |= {platform: load(folder) for platform, folder in missing.items()}
    return {platform: vendored for platform, vendored in found.items() if vendored}


def load(folder: Path) -> Vendored | None:
    """None if the set is missing, or a file has gone or changed since the index was written."""
    try:
        vendored = msgspec.json.decode((folder / INDEX).read_bytes(), type=Vendored)
        names = (name for each in vendored.distributions for name in each.files)
        times = (os.stat(f"{folder}/{FILES}/{name}").st_mtime_ns for name in names)
        if max(times, default=0) > (folder / INDEX).stat().st_mtime_ns:
            return None
    except (OSError, ValueError):
        return None
    cache.mark_used(folder)
    return msgspec.structs.replace(vendored, folder=str(folder / FILES))


def arrange(sets: Mapping[Platform, Vendored], report: Report) -> tuple[list[Entry], bool]:
    """The packages of one bundle, and whether they work on any platform."""
    if not sets:
        return [], True
    everywhere = set.intersection(*(set(each.distributions) for each in sets.values()))
    apart = {d for each in sets.values() for d in each.distributions} - everywhere
    # Distributions that fill one top-level package have to stay in one folder.
    while joined := {d for d in everywhere if any(d.modules & other.modules for other in apart)}:
        everywhere, apart = everywhere - joined, apart | joined
    first = next(iter(sets.values()))
    entries = list(_entries(first, everywhere, LIBRARY, report))
    for platform, each in sets.items():
        entries += _entries(each, apart, f"{LIBRARY}-{platform.os}-{platform.arch}", report)
    return entries, first.portable and not apart


def _entries(
    vendored: Vendored, chosen: set[Distribution], place: str, report: Report
) -> Iterator[Entry]:
    for distribution in filter(chosen.__contains__, vendored.distributions):
        for name in distribution.files:
            if ".." in name:
                why = (
                    f"{distribution.name} has the file {name}, and the kernel refuses '..' in names"
                )
                hint = "Depend on a version without that file, or on another package."
                report.error("dependency-file", why, hint=hint)
            else:
                path = f"{vendored.folder}/{name}"
                yield Entry(f"{place}/{name}", path, name in distribution.executables)

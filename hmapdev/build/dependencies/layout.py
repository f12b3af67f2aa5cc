"""Lay the package sets of several environments out in one bundle, each file as few times as can be.

Packages go to `lib`, or where they differ to `lib-OS-ARCH`, `lib-cp3X` or `lib-OS-ARCH-cp3X`.
One release's wheels for several Pythons share a folder, because Python tells native modules
apart by their names, and the launcher does the same for the odd source file that differs.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.found import File
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.sets import Distribution, Layout, Vendored
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.launcher import LIBRARY, SCRIPTS_FOLDER
from hmapdev.bundle.packages import packages_record
from hmapdev.project import ignore
from hmapdev.project.globs import Rules
from hmapdev.project.problems import Report

# Only compilers and installers read these, so one Python's copy will do for all.
_NOT_FOR_RUNNING = re.compile(r"\.dist-info/|\.(a|c|cpp|h|hpp|ini|pc|pxd|pyi)$")
_ABOUT_PACKAGES = re.compile(rf"(!?)/?{re.escape(LIBRARY)}[\w*-]*(/.+)")


class _Copy(NamedTuple):
    """A package, and the files of the set that it is in."""

    distribution: Distribution
    found: Mapping[str, File]

    def entry(self, name: str, place: str) -> Entry:
        return Entry(place, self.found[name], name in self.distribution.executables)


def lay_out(sets: Mapping[Environment, Vendored], root: Path, report: Report) -> Layout:
    entries: list[Entry] = []
    portable, per_python = all(each.portable for each in sets.values()), False
    for names in _groups(sets.values()):
        copies = {
            environment: [_Copy(d, each.found) for d in each.distributions if d.name in names]
            for environment, each in sets.items()
        }
        prints = {e: [c.distribution.fingerprint for c in found] for e, found in copies.items()}
        alike = all(prints[a] == prints[b] for a in sets for b in sets if a.minor == b.minor)
        portable = portable and alike
        per_python |= any(
            prints[a] != prints[b] for a in sets for b in sets if a.platform == b.platform
        )
        places: dict[str, dict[int, list[_Copy]]] = {}
        for (platform, minor), found in sorted(copies.items()):
            place = LIBRARY if alike else f"{LIBRARY}-{platform.os}-{platform.arch}"
            places.setdefault(place, {})[minor] = found
        for place, by_minor in places.items():
            entries += _in_place(place, by_minor)
    entries = _trimmed(entries, root, report)
    for entry in entries:
        if ".." in entry.name:
            _report_dots(_inside(entry), sets.values(), report)
    entries = [entry for entry in entries if ".." not in entry.name]
    needed_by: dict[str, set[str]] = {}
    for distribution in (each for found in sets.values() for each in found.distributions):
        needed_by.setdefault(distribution.name, set()).update(distribution.needed_by)
    entries += [*_scripts(sets.values()), packages_record(needed_by)]
    return Layout(entries, portable, per_python)


def _groups(sets: Iterable[Vendored]) -> list[frozenset[str]]:
    """The names of packages that have to stay in one folder, as they fill one top-level module."""
    modules_of: dict[frozenset[str], frozenset[str]] = {}
    for distribution in (each for found in sets for each in found.distributions):
        names, modules = frozenset([distribution.name]), distribution.modules
        for group in list(modules_of):
            if distribution.name in group or modules_of[group] & distribution.modules:
                names, modules = names | group, modules | modules_of.pop(group)
        modules_of[names] = modules
    return list(modules_of)


def _in_place(place: str, by_minor: Mapping[int, Sequence[_Copy]]) -> Iterator[Entry]:
    first, *others = by_minor.values()
    if all(len(first) == len(copies) and all(map(_can_share, first, copies)) for copies in others):
        for copies in zip(first, *others, strict=True):
            yield from _shared(place, dict(zip(by_minor, copies, strict=True)))
    else:
        for minor, group in by_minor.items():
            for copy in group:
                yield from _shared(f"{place}-cp3{minor}", {minor: copy})


def _can_share(one: _Copy, other: _Copy) -> bool:
    a, b = one.distribution, other.distribution
    differing = (name for name, digest in a.files.items() if b.files.get(name, digest) != digest)
    is_same_release = (a.name, a.version) == (b.name, b.version)
    return is_same_release and all(
        name.endswith(".py") or _NOT_FOR_RUNNING.search(name) for name in differing
    )


def _shared(place: str, by_minor: Mapping[int, _Copy]) -> list[Entry]:
    """One release, for one Python or for several."""
    (_, first), *others = by_minor.items()
    digests = dict(first.distribution.files)
    entries = {name: first.entry(name, f"{place}/{name}") for name in digests}
    added: dict[str, Entry] = {}
    for minor, copy in others:
        for name, digest in copy.distribution.files.items():
            if name not in digests:
                digests[name] = digest
                added[name] = copy.entry(name, f"{place}/{name}")
            elif digest != digests[name] and name.endswith(".py"):
                variant = f"{name.removesuffix('.py')}.cpython-3{minor}.py"
                added[variant] = copy.entry(name, f"{place}/{variant}")
    if added:
        record = next(name for name in entries if re.fullmatch(r"[^/]+-info/RECORD", name))
        entries[record] = _with_rows(entries[record], added)
    return [*entries.values(), *added.values()]


def _with_rows(record: Entry, names: Iterable[str]) -> Entry:
    rows = io.StringIO()
    csv.writer(rows, lineterminator="\n").writerows([name, "", ""] for name in names)
    return record._replace(source=record.read() + rows.getvalue().encode())


def _scripts(sets: Iterable[Vendored]) -> Iterable[Entry]:
    found: dict[str, Entry] = {}
    for vendored in sets:
        for name in (name for each in vendored.distributions for name in each.scripts):
            base = name.removeprefix("bin/")
            if base not in ("python", "python3"):
                path = f"{vendored.folder}/{name}"
                found.setdefault(base, Entry(f"{SCRIPTS_FOLDER}/{base}", path, executable=True))
    return found.values()


def _inside(entry: Entry) -> str:
    return entry.name.split("/", 2)[2]


def _trimmed(entries: list[Entry], root: Path, report: Report) -> list[Entry]:
    path, lines = root / ignore.HMAPIGNORE, []
    with report.catching("ignore-file"):
        lines = ignore.read_lines(path, path.name) if path.is_file() else []
    # Only lines that name the packages' folder apply, or `*.txt` would break some package.
    patterns = [found[1] + found[2] for found in map(_ABOUT_PACKAGES.fullmatch, lines) if found]
    if not patterns:
        return entries
    rules = Rules(patterns)

    @cache
    def is_ignored(name: str, is_folder: bool) -> bool:
        folder, pattern = name.rpartition("/")[0], rules.match(name, is_folder)
        return bool(pattern and pattern.ignores) or bool(folder and is_ignored(folder, True))

    return [entry for entry in entries if not is_ignored(_inside(entry), False)]


def _report_dots(name: str, sets: Iterable[Vendored], report: Report) -> None:
    owner = next(each for found in sets for each in found.distributions if name in each.files)
    report.error(
        "dependency-file",
        f"{owner.name} {owner.version} has the file {name}, and the kernel refuses '..' in names",
        hint=f"If it is not needed, add the line `{LIBRARY}/{name}` to {ignore.HMAPIGNORE}.",
    )

"""List the files of installed packages, without what differs from machine to machine."""

import csv
import hashlib
import io
import os
import re
from collections.abc import Collection, Mapping
from importlib.metadata import PathDistribution
from pathlib import Path

from hmapdev.base.errors import HmapError
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.sets import Distribution
from hmapdev.build.dependencies.wheels import Wheel
from hmapdev.bundle.packages import PLUGIN
from hmapdev.project.imports import top_modules

_INSTALLER_NOTES = {"INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json"}
_NOT_LIBRARY = ("tests/", "test/", "docs/", "examples/")
_FOR_READERS = re.compile(r"(?:\.(?:md|rst|pyi|typed)|/(?:README|LICEN[CS]E|NOTICE)(?:\.txt)?)$")
# How an installer starts a script: the second form is for a long path, or one with spaces.
_THIS_MACHINES_PYTHON = re.compile(rb"#!(.*python.*|/bin/sh\n'''exec'.*\n' ''')\r?\n")
_SCRIPT = """\
#!/bin/sh
'''exec' "${{0%/*}}/python" "$0" "$@"
' '''
import sys
from {module} import {name}
if __name__ == "__main__":
    sys.exit({function}())
"""

# The rows of a RECORD: a file's hash and size, by its name.
Rows = dict[str, list[str]]


def take_inventory(
    wheels: Mapping[Path, Wheel], needed_by: Mapping[str, Collection[str]], environment: Environment
) -> tuple[tuple[Distribution, ...], int]:
    """The packages whose `.dist-info` folders these are, and the size of their files."""
    records = {wheel: _kept_rows(info) for info, wheel in wheels.items()}
    scripts = {wheel: _take_scripts(info, records[wheel]) for info, wheel in wheels.items()}
    _drop_clashes(records, needed_by)
    distributions = []
    for info, wheel in wheels.items():
        rows, library = records[wheel], info.parent
        record = io.StringIO()
        csv.writer(record, lineterminator="\n").writerows([name, *rows[name]] for name in rows)
        data = record.getvalue().encode()
        (info / "RECORD").write_bytes(data)
        modules, has_hook = _importable(library, rows)
        distribution = Distribution(
            name=wheel.name,
            version=wheel.version,
            needed_by=tuple(sorted(needed_by.get(wheel.name, ()))),
            modules=modules,
            has_hook=has_hook,
            floor=environment.floor_of(wheel.tags) or (),
            files={name: row[0] for name, row in rows.items()},
            executables=frozenset(n for n in rows if os.stat(f"{library}/{n}").st_mode & 0o100),
            scripts=scripts[wheel],
            fingerprint=hashlib.sha256(data + (info / "WHEEL").read_bytes()).hexdigest(),
        )
        distributions.append(distribution)
    size = sum(int(row[1] or 0) for rows in records.values() for row in rows.values())
    return tuple(distributions), size


def _kept_rows(info: Path) -> Rows:
    def is_kept(name: str) -> bool:
        folder, _, base = name.rpartition("/")
        if name.startswith(("/", "../")) or not os.path.isfile(f"{info.parent}/{name}"):
            return False
        is_note = folder == info.name and base in _INSTALLER_NOTES
        return not is_note and "__pycache__" not in folder

    rows = csv.reader((info / "RECORD").read_text("utf-8").splitlines())
    return {row[0]: row[1:] for row in sorted(rows) if row and is_kept(row[0])}


def _take_scripts(info: Path, rows: Rows) -> tuple[str, ...]:
    """Point a package's Python programs at the bundle's Python, and take them out of `rows`."""
    names = [name for name in rows if name.rpartition("/")[0] == "bin"]
    scripts = []
    for name in names:
        path = info.parent / name
        with path.open("rb") as file:
            head = file.read(4096)
        if found := _THIS_MACHINES_PYTHON.match(head):
            # The launcher puts the bundle's `python3` first on PATH.
            as_it_was = b"#!/usr/bin/env python3\n" + path.read_bytes()[found.end() :]
            path.write_bytes(_entry_point_script(info, path.name) or as_it_was)
            scripts.append(name)
            del rows[name]
    return tuple(scripts)


def _entry_point_script(info: Path, script: str) -> bytes:
    """Our own, since uv's wording changes from one release to the next."""
    for point in PathDistribution(info).entry_points.select(name=script):
        if point.group in ("console_scripts", "gui_scripts"):
            name = point.attr.partition(".")[0]
            return _SCRIPT.format(module=point.module, name=name, function=point.attr).encode()
    return b""


def _importable(library: Path, names: Collection[str]) -> tuple[frozenset[str], bool]:
    """The top-level modules, with those in folders that .pth files add; and whether one runs."""
    modules, has_hook = top_modules(names), False
    for name in names:
        if name.endswith(".pth") and "/" not in name:
            for line in (library / name).read_text("utf-8-sig", "replace").splitlines():
                # Those of old namespace packages provide nothing that the files do not show.
                has_hook |= line.startswith(("import ", "import\t")) and "-nspkg" not in name
                folder = os.path.normpath(line.strip()) + "/"
                modules |= top_modules(n[len(folder) :] for n in names if n.startswith(folder))
    return modules, has_hook


def _drop_clashes(records: Mapping[Wheel, Rows], needed_by: Mapping[str, Collection[str]]) -> None:
    """Leave a file that several packages have to one of them. If theirs differ, chance decided
    which was installed, so it goes, or is an error if it would be missed."""
    owners: dict[str, list[Wheel]] = {}
    for wheel, rows in records.items():
        for name in rows:
            owners.setdefault(name, []).append(wheel)
    for name, wheels in owners.items():
        differs = len({records[wheel][name][0] for wheel in wheels}) > 1
        if differs and _is_used_at_run_time(name, owners):
            rivals = " and ".join(map(str, wheels))
            raise HmapError(
                f"{rivals} each have their own {name}", hint=_keep_one(wheels, needed_by)
            )
        for wheel in wheels if differs else wheels[1:]:
            del records[wheel][name]


def _is_used_at_run_time(name: str, installed: Collection[str]) -> bool:
    """Whether it is code, or data in a package's folder."""
    if name.startswith(_NOT_LIBRARY) or _FOR_READERS.search(name):
        return False
    folder, slash, _ = name.partition("/")
    return name.endswith((".py", ".so")) or (bool(slash) and folder in top_modules(installed))


def _keep_one(rivals: list[Wheel], needed_by: Mapping[str, Collection[str]]) -> str:
    for wheel in reversed(rivals):
        parents = needed_by.get(wheel.name, [PLUGIN])
        if PLUGIN not in parents:
            return (
                f"{wheel.name} is asked for by {' and '.join(sorted(parents))}. If the other "
                f'will do, put "exclude_dependencies": ["{wheel.name}"] in plg.json.'
            )
    return f"Depend on only one: `hmapdev remove {rivals[-1].name}`."

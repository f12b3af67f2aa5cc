"""Install a lock's packages for one platform, and drop what differs from machine to machine."""

import csv
import hashlib
import io
import os
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from hmapdev.base import cache
from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked
from hmapdev.base.platforms import Platform
from hmapdev.base.pythons import NEWEST_MINOR, OLDEST_MINOR
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.lock import Lock
from hmapdev.build.dependencies.reach import Wheel, read_wheel, satisfies
from hmapdev.build.dependencies.resolve import pins
from hmapdev.build.dependencies.uv import ANY_INDEX, Uv, platform_option
from hmapdev.build.dependencies.vendor import FILES, INDEX, Distribution, Vendored, load
from hmapdev.build.targets import ALL
from hmapdev.project.imports import top_modules

_INSTALLER_NOTES = {"INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json"}
_NOT_LIBRARY = ("tests/", "test/", "docs/", "examples/")

# The rows of a RECORD: a file's hash and size, by its name.
Rows = dict[str, list[str]]


def install_all(
    lock: Lock, folders: Mapping[Platform, Path], root: Path, options: Options
) -> list[HmapError]:
    """Fill each platform's folder, whole or not at all, and return the failures."""
    options.notify(f"Installing dependencies for {', '.join(map(str, folders))}")

    def attempt(platform: Platform) -> HmapError | None:
        try:
            _install(lock, platform, folders[platform], root, offline=options.offline)
        except HmapError as error:
            return error
        return None

    with ThreadPoolExecutor() as pool:
        return [failure for failure in pool.map(attempt, folders) if failure]


def _install(lock: Lock, platform: Platform, folder: Path, root: Path, *, offline: bool) -> None:
    lines = [
        pin + "".join(f" --hash={digest}" for digest in package.hashes)
        for pin, package in zip(pins(lock.packages, lock.dependencies), lock.packages, strict=True)
    ]
    failure = f"cannot get the dependencies for {platform} and Python {lock.python}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        command = [
            *("install", "-r", "-", "--no-deps", "--require-hashes", ANY_INDEX, "--link-mode=copy"),
            *("--no-compile-bytecode", "--target", str(draft / FILES), platform_option(platform)),
        ]
        try:
            # The hashes settle what is installed, so an index is asked only for what is missing.
            Uv(root, lock.python, offline=True).run(command, lines, failure)
        except HmapError:
            if offline:
                raise
            Uv(root, lock.python, offline=False).run(command, lines, failure)
        vendored, size = _take_stock(draft / FILES, lock, platform)
        (draft / INDEX).write_bytes(msgspec.json.encode(vendored))
        with locked(folder.parent):
            # Another build may have got there first, and be reading it.
            if not load(folder):
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
    cache.prune(grown_by=size)


def _take_stock(library: Path, lock: Lock, platform: Platform) -> tuple[Vendored, int]:
    infos = sorted(library.glob("*.dist-info"))
    wheels = [read_wheel(info) for info in infos]
    for info, wheel in zip(infos, wheels, strict=True):
        if (info / "uv_build.json").exists() and not wheel.is_pure:
            raise HmapError(
                f"{wheel} has no wheel for {platform} and Python {lock.python}, "
                "and its source does not build to pure Python",
                hint="Depend on a version that has one, or build for other targets or another "
                "--python. Any extra index comes first, and may hold an old version.",
            )
    records = [_kept_rows(library, info) for info in infos]
    _drop_clashes(wheels, records)
    distributions = tuple(map(_distribution, wheels, infos, records))
    minor = int(lock.python.removeprefix("3."))
    minors = tuple(
        each
        for each in range(OLDEST_MINOR, NEWEST_MINOR + 1)
        if each == minor or satisfies(wheels, lock.dependencies, platform, each)
    )
    portable = all(wheel.is_pure for wheel in wheels) and all(
        satisfies(wheels, lock.dependencies, other, each) for other in ALL for each in minors
    )
    size = sum(int(row[1] or 0) for rows in records for row in rows.values())
    return Vendored(distributions, minor, minors, portable), size


def _kept_rows(library: Path, info: Path) -> Rows:
    def is_kept(name: str) -> bool:
        folder, _, base = name.rpartition("/")
        if name.startswith(("/", "../")) or not os.path.isfile(f"{library}/{name}"):
            return False
        if folder == "bin":  # A script's first line names this machine's Python.
            with open(library / name, "rb") as file:
                return file.read(2) != b"#!"
        is_note = folder == info.name and base in _INSTALLER_NOTES
        return not is_note and "__pycache__" not in folder

    rows = csv.reader((info / "RECORD").read_text("utf-8").splitlines())
    return {row[0]: row[1:] for row in sorted(rows) if row and is_kept(row[0])}


def _drop_clashes(wheels: Sequence[Wheel], records: Sequence[Rows]) -> None:
    """Leave a file that several packages have to one of them. If theirs differ, chance decided
    which was installed, so it goes."""
    owners: dict[str, list[tuple[Wheel, Rows]]] = {}
    for wheel, rows in zip(wheels, records, strict=True):
        for name in rows:
            owners.setdefault(name, []).append((wheel, rows))
    for name, claims in owners.items():
        differs = len({rows[name][0] for _, rows in claims}) > 1
        if differs and name.endswith((".py", ".so")) and not name.startswith(_NOT_LIBRARY):
            rivals = " and ".join(str(wheel) for wheel, _ in claims)
            raise HmapError(f"{rivals} each have their own {name}", hint="Depend on only one.")
        for _, rows in claims if differs else claims[1:]:
            del rows[name]


def _distribution(wheel: Wheel, info: Path, rows: Rows) -> Distribution:
    record = io.StringIO()
    csv.writer(record, lineterminator="\n").writerows([name, *row] for name, row in rows.items())
    data = record.getvalue().encode()
    (info / "RECORD").write_bytes(data)
    executables = (name for name in rows if os.stat(f"{info.parent}/{name}").st_mode & 0o100)
    fingerprint = hashlib.sha256(data + (info / "WHEEL").read_bytes()).hexdigest()
    return Distribution(
        str(wheel), top_modules(rows), tuple(rows), frozenset(executables), fingerprint
    )

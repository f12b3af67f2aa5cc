"""Get the files of a locked interpreter, from the cache or else from the channel."""

import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec

from hmapdev.base import cache
from hmapdev.base.archives.members import create_file, make_folders
from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked, write_atomic
from hmapdev.base.found import File
from hmapdev.base.platforms import Platform
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.lock import Interpreter, conda_release
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.launcher import INTERPRETER_PROGRAM, interpreter_folder

# Raise it when the same packages would give other files.
_RECIPE = 1
_INDEX = "index.json"


def interpreter_entries(
    interpreter: Interpreter, platform: Platform, options: Options
) -> list[Entry]:
    packages = interpreter.targets[str(platform)].packages
    inputs = msgspec.json.encode((_RECIPE, interpreter.python, packages), order="sorted")
    folder = cache.section("interpreters") / hashlib.sha256(inputs).hexdigest()[:32]
    files = _load(folder)
    if not files:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            if not _load(folder):
                options.notify(f"Preparing Python {interpreter.python} for {platform}")
                _fill(folder, interpreter.python, packages, options)
            files = _load(folder)
        cache.prune(grown_by=sum(file.status.st_size for file in files.values()))
    if not files:
        raise HmapError(f"{folder} changed while it was being made", hint="Build again.")
    place = interpreter_folder(platform)
    return [
        Entry(f"{place}/{name}", file, name == INTERPRETER_PROGRAM) for name, file in files.items()
    ]


def _load(folder: Path) -> dict[str, File]:
    """Nothing if a file has gone or changed since the index was written."""
    try:
        names = msgspec.json.decode((folder / _INDEX).read_bytes(), type=list[str])
        paths = {name: f"{folder}/files/{name}" for name in names}
        files = {name: File(path, os.stat(path)) for name, path in paths.items()}
        newest = max(file.status.st_mtime_ns for file in files.values())
        if newest > (folder / _INDEX).stat().st_mtime_ns:
            return {}
    except (OSError, ValueError):
        return {}
    cache.mark_used(folder)
    return files


def _fill(folder: Path, python: str, packages: dict[str, str], options: Options) -> None:
    from hmapdev.build.standalone.assembly import assemble, may_need
    from hmapdev.build.standalone.channel import unpack

    (folder / _INDEX).unlink(missing_ok=True)
    shutil.rmtree(folder / "files", ignore_errors=True)
    order = sorted(packages, key=lambda file: "/python-" not in file)  # The slowest starts first.
    is_wanted = partial(may_need, python=python)
    with ThreadPoolExecutor(4) as pool:
        unpacked = pool.map(lambda file: unpack(file, packages[file], is_wanted, options), order)
        names = (conda_release(file)[0] for file in order)
        files = assemble(python, dict(zip(names, unpacked, strict=True)))
    make_folders(folder / "files", files)
    for name, content in files.items():
        create_file(f"{folder}/files/{name}", [content], executable=False)
    write_atomic(folder / _INDEX, msgspec.json.encode(sorted(files)))

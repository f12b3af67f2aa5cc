"""Give an author's own tools, such as pytest and an editor, what the plugin will have."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace

from hmapdev.base.errors import HmapError
from hmapdev.base.files import write_atomic
from hmapdev.base.platforms import host_platform
from hmapdev.base.pythons import find_python, minor_of
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.lock import Lock, changes
from hmapdev.build.dependencies.locking import current_lock, new_lock
from hmapdev.build.dependencies.sets import Vendored
from hmapdev.build.dependencies.vendor import vendor
from hmapdev.build.python import PythonBuilder

VENV = ".venv"
# Beside the environment's own packages, so that those which the author installed stay as they are.
_OURS = "plugin-packages"
_WHERE = "import sys, sysconfig; print(sys.version_info[1], sysconfig.get_path('purelib'), end='')"


class Importables(NamedTuple):
    vendored: Vendored | None
    sdk: dict[str, Path]
    """Each of the SDK's packages, by the name that the plugin imports."""


def importables(builder: PythonBuilder, minor: int) -> Importables:
    """What the plugin can import under Python 3.`minor` on this machine."""
    vendored, lock = None, _lock(builder)
    if lock and lock.has_packages:
        vendored = _packages(builder, lock, minor)
    part = builder.sdk("python")
    if not part or (lock and lock.has_packages and not vendored):
        builder.report.stop_on_errors()
    folders = {name: name for name in builder.sdk_packages} | dict(builder.sdk_aliases)
    sdk = {name: part.folder / folder for name, folder in folders.items()} if part else {}
    return Importables(vendored, sdk)


def _lock(builder: PythonBuilder) -> Lock | None:
    old = builder.saved_lock()
    wanted = builder.wanted(old)
    return current_lock(builder.project, old, wanted, [host_platform()], builder.options)


def _packages(builder: PythonBuilder, lock: Lock, minor: int) -> Vendored | None:
    project, options, here = builder.project, builder.options, host_platform()
    nearest = min(map(minor_of, lock.wanted.python), key=lambda each: abs(each - minor))
    found = vendor(lock, [Environment(here, nearest)], project, options)
    if all(minor in vendored.minors for vendored in found.values()):
        return next(iter(found.values()), None)
    wanted = replace(lock.wanted, python=(f"3.{minor}",))
    other = new_lock(project, lock, wanted, [here], offline=options.offline)
    if differences := list(changes(lock, other)):
        why = f"plg.lock is not for Python 3.{minor}, which gets other packages"
        builder.report.warning("python-version", why, hint="\n".join(differences))
    return vendor(other, [Environment(here, minor)], project, options).get(Environment(here, minor))


def sync(builder: PythonBuilder) -> Vendored | None:
    """Make the project's `.venv` hold the locked packages and the SDK, and return the packages."""
    venv = builder.project.root / VENV
    if not venv.exists():
        lock = _lock(builder)
        pythons = lock.wanted.python if lock else builder.chosen_pythons
        _create(venv, find_python([minor_of(each) for each in pythons]) or sys.executable)
    minor, site_packages = _look_into(venv)
    vendored, sdk = importables(builder, minor)
    with TemporaryDirectory(dir=venv) as scratch:
        draft, litter = Path(scratch, "new"), shutil.ignore_patterns("__pycache__")
        draft.mkdir()
        if vendored:
            shutil.copytree(vendored.folder, draft, ignore=litter, dirs_exist_ok=True)
        for name, folder in sdk.items():
            shutil.copytree(folder, draft / name, ignore=litter, dirs_exist_ok=True)
            (draft / name / "py.typed").touch()
        if (venv / _OURS).exists():
            (venv / _OURS).rename(Path(scratch, "old"))
        draft.rename(venv / _OURS)
    # Editors read the first line, and Python runs the second for the packages' own .pth files.
    place = os.path.relpath(venv.resolve() / _OURS, site_packages.resolve())
    hook = f"import os, site, sys; site.addsitedir(os.path.join(sys.prefix, {_OURS!r}))"
    write_atomic(site_packages / f"{_OURS}.pth", f"{place}\n{hook}\n".encode())
    return vendored


def is_synced(root: Path) -> bool:
    """Whether `sync` has been used in a project."""
    return (root / VENV / _OURS).is_dir()


def _create(venv: Path, python: str) -> None:
    done = subprocess.run([python, "-I", "-m", "venv", "--without-pip", venv], capture_output=True)
    if done.returncode:
        shutil.rmtree(venv, ignore_errors=True)
        raise HmapError(f"cannot create {venv}", hint=done.stderr.decode(errors="replace"))
    (venv / ".gitignore").write_text("*\n")


def _look_into(venv: Path) -> tuple[int, Path]:
    command = [str(venv / "bin/python"), "-I", "-X", "utf8", "-c", _WHERE]
    try:
        answer = subprocess.run(command, capture_output=True, check=True).stdout
        minor, folder = os.fsdecode(answer).split(" ", 1)
        return int(minor), Path(folder)
    except (OSError, ValueError, subprocess.CalledProcessError):
        hint = "Move it away, and run `hmapdev sync` again."
        raise HmapError(f"{venv} is not a working virtual environment", hint=hint) from None

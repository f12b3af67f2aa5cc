"""Install a lock's packages into the cache, a folder for each environment."""

import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from hmapdev.base import cache
from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.folders import copy_to, forget_paths
from hmapdev.build.dependencies.lock import LOCK, RESOLVE_AGAIN, Lock, Package
from hmapdev.build.dependencies.sets import FILES, INDEX, load
from hmapdev.build.dependencies.uv import (
    ANY_INDEX,
    TooMuchToDownloadError,
    UnsatisfiableError,
    Uv,
    pin,
)
from hmapdev.project.files import Listing
from hmapdev.project.model import Project


def install_all(
    lock: Lock,
    sources: Mapping[str, Listing],
    folders: Mapping[Environment, Path],
    project: Project,
    *,
    offline: bool,
) -> list[HmapError]:
    """Fill each environment's folder, whole or not at all, and return the failures."""
    uv = Uv(project.root, project.report, offline=offline)

    def attempt(environment: Environment) -> HmapError | None:
        try:
            _install(uv, lock, copies, environment, folders[environment])
        except HmapError as error:
            return error
        return None

    with TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool, uv.stopping_on_failure():
        copies = [f"{name} @ {copy_to(sources[name], Path(scratch, name))}" for name in sources]
        failures = pool.map(attempt, folders)
        import_module(f"{__package__}.verify")  # It is slow to load, and uv is at work meanwhile.
        return [failure for failure in failures if failure]


def _install(
    uv: Uv, lock: Lock, copies: Sequence[str], environment: Environment, folder: Path
) -> None:
    packages = [package for package in lock.packages if environment.matches(package.marker)]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        (draft / FILES).mkdir(parents=True)
        if packages:
            _download(uv, lock, packages, environment, draft / FILES)
        if copies:
            command = ["install", "-r", "-", "--no-deps", "--no-sources", "--link-mode=copy"]
            command += ["--target", str(draft / FILES), *environment.uv_options]
            uv.run(command, copies, f"cannot build {', '.join(lock.wanted.folders.values())}")
            forget_paths(draft / FILES, lock.wanted.folders)
        from hmapdev.build.dependencies.verify import examine

        vendored, size = examine(draft / FILES, lock, packages, environment)
        (draft / INDEX).write_bytes(msgspec.json.encode(vendored))
        with locked(folder.parent):
            # Another build may have got there first, and be reading it.
            if not load(folder):
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
    cache.prune(grown_by=size)


def _download(
    uv: Uv, lock: Lock, packages: Sequence[Package], environment: Environment, library: Path
) -> None:
    lines = []
    for package in packages:
        line = pin(package, lock.wanted.dependencies)
        if package.commit and package.commit not in line:
            raise HmapError(
                f"{package.name} is a transitive git dependency",
                hint=f'Name it yourself: `hmapdev add "{package.name} @ git+URL"`.',
            )
        if not package.commit and not package.hashes:
            raise HmapError(f"{LOCK} has no hash for {package.name}", hint=RESOLVE_AGAIN)
        lines.append(line + "".join(f" --hash={digest}" for digest in package.hashes))
    # uv checks every hash that it is given, but requiring them would rule out git.
    strictness = [] if any(package.commit for package in packages) else ["--require-hashes"]
    command = ["install", "-r", "-", "--no-deps", *strictness, ANY_INDEX, "--link-mode=copy"]
    command += ["--target", str(library), *environment.uv_options]
    failure = f"cannot get the dependencies for {environment}"
    # Cached wheels are the usual case, and need no interpreter set up for building.
    with suppress(HmapError):
        return uv.run(command, lines, failure, offline=True, may_build=False)
    try:
        # The hashes settle what is installed, so an index is asked only for what is missing.
        uv.run(command, lines, failure, offline=True)
    except HmapError:
        if uv.offline:
            raise
        try:
            uv.run(command, lines, failure)
        except UnsatisfiableError as error:
            raise HmapError(failure, hint=f"{error.hint}\n{RESOLVE_AGAIN}") from None
        except TooMuchToDownloadError as error:
            from hmapdev.build.dependencies.solver import Solver

            solver, direct = (
                Solver(uv, lock.wanted.not_from_indexes),
                lock.requirements_among(packages),
            )
            raise solver.too_large(direct, environment, packages, error.sizes) from None

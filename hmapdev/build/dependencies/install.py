"""Install a lock's packages for one environment, and prove that they are what it lists."""

import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from packaging.utils import canonicalize_version

from hmapdev.base import cache
from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked
from hmapdev.base.pythons import ALL_MINORS
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.lock import LOCK, Lock, Package
from hmapdev.build.dependencies.reach import Wheel, follow, read_wheel, runs_in
from hmapdev.build.dependencies.sets import FILES, INDEX, Vendored, load
from hmapdev.build.dependencies.solver import Solver
from hmapdev.build.dependencies.stock import take_stock
from hmapdev.build.dependencies.uv import (
    ANY_INDEX,
    TooMuchToDownloadError,
    UnsatisfiableError,
    Uv,
    pin,
)
from hmapdev.build.targets import ALL
from hmapdev.project.packages import package_name

_RESOLVE_AGAIN = "`hmapdev update` chooses the versions again."


def install_all(
    lock: Lock, folders: Mapping[Environment, Path], root: Path, *, offline: bool
) -> list[HmapError]:
    """Fill each environment's folder, whole or not at all, and return the failures."""
    uv = Uv(root, offline=offline)

    def attempt(environment: Environment) -> HmapError | None:
        try:
            _install(uv, lock, environment, folders[environment])
        except HmapError as error:
            return error
        return None

    with ThreadPoolExecutor() as pool:
        return [failure for failure in pool.map(attempt, folders) if failure]


def _install(uv: Uv, lock: Lock, environment: Environment, folder: Path) -> None:
    packages = [package for package in lock.packages if environment.matches(package.marker)]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        (draft / FILES).mkdir(parents=True)
        try:
            _download(uv, lock, packages, environment, draft / FILES)
        except TooMuchToDownloadError as error:
            solver = Solver(uv, lock.wanted.excluded)
            requirements = _direct(lock, packages)
            raise solver.too_large(requirements, environment, packages, error.sizes) from None
        vendored, size = _examine(draft / FILES, lock, packages, environment)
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
                f"{package.name} comes from git, and only another package gives its address",
                hint=f'Name it yourself: `hmapdev add "{package.name} @ git+URL"`.',
            )
        if not package.commit and not package.hashes:
            raise HmapError(f"{LOCK} has no hash for {package.name}", hint=_RESOLVE_AGAIN)
        lines.append(line + "".join(f" --hash={digest}" for digest in package.hashes))
    # uv checks every hash that it is given, but requiring them would rule out git.
    strictness = [] if any(package.commit for package in packages) else ["--require-hashes"]
    command = ["install", "-r", "-", "--no-deps", *strictness, ANY_INDEX, "--link-mode=copy"]
    command += ["--target", str(library), *environment.uv_options]
    failure = f"cannot get the dependencies for {environment}"
    try:
        # The hashes settle what is installed, so an index is asked only for what is missing.
        uv.run(command, lines, failure, offline=True)
    except HmapError:
        if uv.offline:
            raise
        try:
            uv.run(command, lines, failure)
        except UnsatisfiableError as error:
            raise HmapError(failure, hint=f"{error.hint}\n{_RESOLVE_AGAIN}") from None


def _direct(lock: Lock, packages: Sequence[Package]) -> list[str]:
    names = {package.name for package in packages}
    taken = [each for each in lock.wanted.optional if package_name(each) in names]
    return [*lock.wanted.dependencies, *taken]


def _examine(
    library: Path, lock: Lock, packages: Sequence[Package], environment: Environment
) -> tuple[Vendored, int]:
    wheels = {info: read_wheel(info) for info in sorted(library.glob("*.dist-info"))}
    for info, wheel in wheels.items():
        if (info / "uv_build.json").exists() and not wheel.is_pure:
            raise HmapError(
                f"{wheel} has no wheel for {environment}, "
                "and its source does not build to pure Python",
                hint="Depend on a version that has one, or build for other targets or another "
                f"--python. For a lock that is old, {_RESOLVE_AGAIN}",
            )
    installed, direct = list(wheels.values()), _direct(lock, packages)
    needed_by = follow(installed, direct, lock.wanted.excluded, environment).needed_by
    _compare(installed, packages, needed_by)

    def works_in(other: Environment) -> bool:
        fits = all(runs_in(wheel, other) for wheel in installed)
        return fits and follow(installed, direct, lock.wanted.excluded, other).is_exact

    minors = {minor for minor in ALL_MINORS if works_in(environment._replace(minor=minor))}
    minors.add(environment.minor)
    is_pure = all(wheel.is_pure for wheel in installed)
    portable = is_pure and all(works_in(Environment(p, minor)) for p in ALL for minor in minors)
    distributions, size = take_stock(wheels, needed_by, environment)
    return Vendored(distributions, frozenset(minors), portable), size


def _compare(
    installed: Sequence[Wheel], packages: Sequence[Package], needed_by: Mapping[str, set[str]]
) -> None:
    found = {(wheel.name, canonicalize_version(wheel.version)) for wheel in installed}
    listed = {(package_name(p.name), canonicalize_version(p.version)) for p in packages}
    if found != listed:
        names = ", ".join(sorted({name for name, _ in found ^ listed}))
        raise HmapError(f"what was installed differs from {LOCK} in: {names}", hint=_RESOLVE_AGAIN)
    if lacking := needed_by.keys() - {wheel.name for wheel in installed}:
        name = min(lacking)
        parents = " and ".join(sorted(needed_by[name]))
        raise HmapError(f"{LOCK} lacks {name}, which {parents} needs", hint=_RESOLVE_AGAIN)

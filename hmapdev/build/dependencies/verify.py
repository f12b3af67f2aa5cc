"""Verify that the packages in a folder are what a lock lists, and find where they work."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from packaging.utils import canonicalize_version

from hmapdev.base.errors import HmapError
from hmapdev.base.pythons import ALL_MINORS
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.inventory import take_inventory
from hmapdev.build.dependencies.lock import LOCK, RESOLVE_AGAIN, Lock, Package
from hmapdev.build.dependencies.sets import Vendored
from hmapdev.build.dependencies.wheels import Wheel, follow, read_wheel, runs_in
from hmapdev.build.targets import ALL
from hmapdev.project.packages import package_name


def examine(
    library: Path, lock: Lock, packages: Sequence[Package], environment: Environment
) -> tuple[Vendored, int]:
    wheels = {info: read_wheel(info) for info in sorted(library.glob("*.dist-info"))}
    for info, wheel in wheels.items():
        if (info / "uv_build.json").exists() and not wheel.is_pure:
            raise HmapError(
                f"{wheel} has no wheel for {environment}, "
                "and its source does not build to pure Python",
                hint="Depend on a version that has one, or build for other targets or another "
                f"--python. For a lock that is old, {RESOLVE_AGAIN}",
            )
    installed, folders = list(wheels.values()), lock.wanted.folders
    direct = [*lock.requirements_among(packages), *folders]
    needed_by = follow(installed, direct, lock.wanted.excluded, environment).needed_by
    _compare(installed, packages, needed_by, folders)

    def works_in(other: Environment) -> bool:
        fits = all(runs_in(wheel, other) for wheel in installed)
        return fits and follow(installed, direct, lock.wanted.excluded, other).is_exact

    minors = {minor for minor in ALL_MINORS if works_in(environment._replace(minor=minor))}
    minors.add(environment.minor)
    is_pure = all(wheel.is_pure for wheel in installed)
    portable = is_pure and all(works_in(Environment(p, minor)) for p in ALL for minor in minors)
    distributions, size = take_inventory(wheels, needed_by, environment)
    return Vendored(distributions, frozenset(minors), portable), size


def _compare(
    installed: Sequence[Wheel],
    packages: Sequence[Package],
    needed_by: Mapping[str, set[str]],
    folders: Collection[str],
) -> None:
    found = {
        (wheel.name, canonicalize_version(wheel.version))
        for wheel in installed
        if wheel.name not in folders
    }
    listed = {(package_name(p.name), canonicalize_version(p.version)) for p in packages}
    if found != listed:
        names = ", ".join(sorted({name for name, _ in found ^ listed}))
        raise HmapError(f"what was installed differs from {LOCK} in: {names}", hint=RESOLVE_AGAIN)
    if lacking := needed_by.keys() - {wheel.name for wheel in installed}:
        name = min(lacking)
        parents = " and ".join(sorted(needed_by[name]))
        hint = f"Run `hmapdev add {name}`." if parents in folders else RESOLVE_AGAIN
        raise HmapError(f"{LOCK} lacks {name}, which {parents} needs", hint=hint)

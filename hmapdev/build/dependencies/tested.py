"""Choose packages for a set as each member was tested. One date would suit only one of them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.version import Version

from hmapdev.base.errors import HmapError
from hmapdev.base.platforms import Platform
from hmapdev.base.pythons import minor_of
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.lock import FORMAT, Lock, Package, Wanted, read_lock, write_lock
from hmapdev.build.dependencies.solver import Solver
from hmapdev.build.dependencies.uv import UnsatisfiableError, Uv
from hmapdev.bundle.source import ConflictError, Order
from hmapdev.project.problems import Report


def prefer_tested_versions(order: Order, report: Report) -> None:
    """Write a lock that is stale, and so only says which versions the build should keep to."""
    root, members = Path(order.folder), order.source.members
    here = Environment(Platform(*order.platform.split("/")), minor_of(order.python))
    solver = Solver(Uv(root, report, offline=False), ())

    def solve(wanted: Sequence[str], kept: Iterable[Package], *options: str) -> dict[str, Package]:
        found = solver.solve(wanted, [*here.uv_options, *options], kept) if wanted else ()
        return {each.package.name: each.package for each in found}

    old, newcomer = read_lock(root), members[order.newcomer]
    versions = {p.name: p for p in (old.packages if old else ()) if here.matches(p.marker)}
    others = [each.requirement for each in members.values() if each is not newcomer]
    in_use = solve(others, versions.values())
    try:
        dated = [f"--exclude-newer={newcomer.as_of}"] if newcomer.as_of else []
        tested = solve([newcomer.requirement], (), *dated)
    except HmapError:
        tested = {}
        why = f"{newcomer.package} gets newer packages than it was tested with"
        hint = "Those cannot be had. A mirror may not say when packages were published."
        report.warning("dependency-undated", why, hint=hint)
    versions |= {
        name: package
        for name, package in tested.items()
        if name not in in_use or _is_safe_step(in_use[name].version, package.version)
    }
    try:
        versions |= solve([*others, newcomer.requirement], versions.values())
    except UnsatisfiableError as error:
        raise (ConflictError if others else HmapError)(error.message, hint=error.hint) from None
    nothing, packages = Wanted((order.python,), dependencies=()), tuple(versions.values())
    write_lock(root, Lock(format=FORMAT, wanted=nothing, targets=(), packages=packages))


def _is_safe_step(old: str, new: str) -> bool:
    """By semantic versioning, under which 0.8 may break what worked with 0.7."""
    first, second = Version(old), Version(new)
    is_same_series = first.major == second.major and (first.major or first.minor == second.minor)
    return bool(is_same_series) and second > first

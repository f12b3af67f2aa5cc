"""Work out what a bundle needs of its host, from its code and its packages."""

from collections.abc import Collection, Mapping, Sequence, Set
from functools import partial

from hmapdev.base.pythons import ALL_MINORS, NEWEST_MINOR, in_prose, minor_of, spell
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.pyproject import PYPROJECT
from hmapdev.build.dependencies.sets import Vendored
from hmapdev.bundle.needs import HostNeeds
from hmapdev.project.imports import Limit, Scan
from hmapdev.project.problems import Report


def host_needs(
    scan: Scan,
    sets: Mapping[Environment, Vendored],
    per_python: bool,
    chosen: Sequence[str],
    supported: Set[int],
    report: Report,
) -> HostNeeds:
    """`chosen` are the Pythons that the author named. `per_python` is as in `Layout`."""
    asked = {environment.minor for environment in sets} or set(map(minor_of, chosen))
    minors = set(asked if per_python else ALL_MINORS)
    provided: dict[int, Collection[str]] = {}
    for environment, vendored in sets.items():
        served = {environment.minor} if per_python else ALL_MINORS
        provided |= dict.fromkeys(served, vendored.modules)
        minors -= served - vendored.minors
    against = {
        minor: limit
        for minor in ALL_MINORS
        if (limit := _limit_against(minor, scan, provided.get(minor, ())))
    }
    minors -= against.keys()
    if not minors or chosen:
        is_fatal = not minors or len(chosen) > 1
        for minor in sorted((asked or {scan.minor}) & against.keys()):
            _explain(against[minor], minor, report, is_fatal=is_fatal)
    if unsupported := asked - supported:
        report.warning(
            "python-version",
            f"rules out Python {in_prose(spell(unsupported))}, which the bundle is built for",
            file=PYPROJECT,
            hint='Widen its range, or set "python" in plg.json to a version within it.',
        )
    else:
        minors = minors & supported or minors
    python = spell(minors or asked or {scan.minor})
    return HostNeeds(python=python, glibc=_floor(sets, "linux"), macos=_floor(sets, "darwin"))


def _limit_against(minor: int, scan: Scan, provided: Collection[str]) -> Limit | None:
    """The first that rules Python 3.`minor` out. A package may bring back a dropped module."""
    limits = [limit for limit in scan.limits if limit.what.partition(".")[0] not in provided]
    limits.append(Limit("the framework", "", None, scan.minor, NEWEST_MINOR))
    return next((limit for limit in limits if not limit.first <= minor <= limit.last), None)


def _explain(limit: Limit, minor: int, report: Report, *, is_fatal: bool) -> None:
    if minor < limit.first:
        why, fitting = f"{limit.what} needs Python 3.{limit.first} or later", limit.first
    else:
        why, fitting = f"{limit.what} is gone after Python 3.{limit.last}", limit.last
    complain = report.error if is_fatal else report.warning
    if limit.line:  # A name's use may be guarded in a way that is not seen.
        complain = partial(report.guess, subject=limit.what, is_error=is_fatal)
    complain(
        "python-version",
        f"{why}, so the bundle cannot run on 3.{minor}",
        file=limit.file,
        line=limit.line,
        hint=f'Do without it, or set "python": "3.{fitting}" in plg.json.',
    )


def _floor(sets: Mapping[Environment, Vendored], system: str) -> str:
    relevant = (found for environment, found in sets.items() if environment.platform.os == system)
    floor = max((each.floor for found in relevant for each in found.distributions), default=())
    return ".".join(map(str, floor))

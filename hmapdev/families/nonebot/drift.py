"""Requirements that many published plugins leave out, and fail without on a fresh install."""

from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from hmapdev.base.platforms import host_platform
from hmapdev.base.pythons import minor_of
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.lock import Lock, Wanted
from hmapdev.project.model import Project
from hmapdev.project.packages import package_name

# For a package that turns up, what to ask for besides. The first that the rest allow is taken.
_REMEDIES = {
    # Without a driver it has no database.
    "nonebot-plugin-orm": ["nonebot-plugin-orm[sqlite]"],
    # Later releases changed its settings, and then dropped the functions that its users call.
    "nonebot-plugin-htmlrender": ["nonebot-plugin-htmlrender<0.7", "nonebot-plugin-htmlrender<0.8"],
}


def remedied(wanted: Wanted, old: Lock | None, project: Project, *, offline: bool) -> Wanted:
    if old:
        locked = {each.name for each in old.packages} & _REMEDIES.keys()
        taken = {each for name in locked for each in _REMEDIES[name]} & {*old.wanted.dependencies}
        if len(taken) >= len(locked) and _with(wanted, taken) == old.wanted:
            return old.wanted
    from hmapdev.build.dependencies.solver import Solver
    from hmapdev.build.dependencies.uv import UnsatisfiableError, Uv

    dates = wanted.dates.uv_options if wanted.dates else []
    solver = Solver(Uv(project.root, offline=offline), wanted.not_from_indexes, dates)
    here = Environment(host_platform(), minor_of(wanted.python[0]))
    kept = [each for each in (old.packages if old else ()) if here.matches(each.marker)]

    def versions(asked: Wanted) -> dict[str, str]:
        with suppress(UnsatisfiableError):  # If it is the project's own, locking will say why.
            answer = solver.solve(asked.dependencies, here.uv_options, kept)
            return {each.package.name: each.package.version for each in answer}
        return {}

    chosen = versions(wanted)
    for name in filter(chosen.__contains__, _REMEDIES):
        # A remedy must not be paid for with an older release of a plugin.
        own = {package_name(each) for each in wanted.dependencies} - {name}
        for remedy in _REMEDIES[name]:
            found = versions(_with(wanted, [remedy]))
            if found and all(found.get(each) == chosen.get(each) for each in own):
                wanted, chosen = _with(wanted, [remedy]), found
                break
    return wanted


def _with(wanted: Wanted, more: Collection[str]) -> Wanted:
    return replace(wanted, dependencies=tuple(sorted({*wanted.dependencies, *more})))

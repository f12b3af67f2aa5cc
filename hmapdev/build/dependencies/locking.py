"""Keep plg.lock in step with what the project wants."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from hmapdev.base.errors import HmapError
from hmapdev.base.platforms import Platform, host_platform
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.lock import FORMAT, LOCK, Lock, Wanted, changes, write_lock
from hmapdev.build.targets import ALL
from hmapdev.project.manifest import PLG_JSON
from hmapdev.project.model import Project
from hmapdev.project.packages import package_name
from hmapdev.project.problems import Report

_COMMIT = "Run `{}`, and commit the file."


def current_lock(
    project: Project,
    old: Lock | None,
    wanted: Wanted,
    platforms: Collection[Platform],
    options: Options,
) -> Lock | None:
    """The `old` lock, or if that is stale a new one, which is saved. None if none is needed."""
    why = _staleness(old, wanted, platforms)
    if not why:
        return old
    # Before format 3 a project's dates were not read, and its bundle must not change unasked.
    is_undated = old and old.format < 3 and not options.dates
    if is_undated and not _staleness(old, replace(wanted, dates=None), platforms):
        why, hint = "was made without `exclude-newer`", "`hmapdev update` applies it."
        project.report.warning("lock-undated", why, file=LOCK, hint=hint)
        return old
    if options.frozen and not _staleness(old, _without_optional(wanted, old), platforms):
        hint = _COMMIT.format("hmapdev build")
        project.report.warning("lock-stale", "lacks the optional packages", file=LOCK, hint=hint)
        return old
    report_stale(why, project.report, options)
    options.notify(f"Resolving dependencies for Python {', '.join(wanted.python)}")
    lock = new_lock(project, old, wanted, platforms, offline=options.offline)
    if not options.checking:
        write_lock(project.root, lock)
        for line in changes(old, lock):
            options.notify(line)
    return lock


def report_stale(why: str, report: Report, options: Options, cure: str = "hmapdev build") -> None:
    """Raises `CheckError` if the lock may not change."""
    if options.frozen:
        report.error("lock-stale", why, file=LOCK, hint=_COMMIT.format(cure))
        report.stop_on_errors()
    if options.checking:
        report.warning("lock-stale", why, file=LOCK, hint=_COMMIT.format(cure))


def unsaved_lock(project: Project, old: Lock | None, wanted: Wanted, options: Options) -> Lock:
    """The required packages for this machine, as close to the `old` lock as can be."""
    here = [host_platform()]
    if old and not _staleness(old, _without_optional(wanted, old), here):
        return old
    return new_lock(project, old, replace(wanted, optional=()), here, offline=options.offline)


def _without_optional(wanted: Wanted, old: Lock | None) -> Wanted:
    return replace(wanted, optional=old.wanted.optional if old else ())


def _staleness(old: Lock | None, wanted: Wanted, platforms: Iterable[Platform]) -> str:
    if not old:
        return "is missing" if wanted.has_packages else ""
    if old.wanted != wanted:
        return "does not match the dependencies, their dates and the Python version"
    lacking = [str(platform) for platform in platforms if str(platform) not in old.targets]
    return f"has no packages for {', '.join(lacking)}" if lacking else ""


def new_lock(
    project: Project,
    old: Lock | None,
    wanted: Wanted,
    platforms: Collection[Platform],
    *,
    offline: bool,
    renewed: Collection[str] = (),
) -> Lock:
    """Versions stay as in `old` where they fit, but for the packages named in `renewed`."""
    lock = _new_packages(project, old, wanted, platforms, offline, renewed)
    kept = old.interpreter if old else None
    is_of_use = kept and kept.python == wanted.carried_python
    return replace(lock, interpreter=kept if is_of_use else None)


def _new_packages(
    project: Project,
    old: Lock | None,
    wanted: Wanted,
    platforms: Collection[Platform],
    offline: bool,
    renewed: Collection[str],
) -> Lock:
    _require_valid(wanted, project)
    if not wanted.dependencies and not wanted.optional:
        return Lock(format=FORMAT, wanted=wanted, targets=tuple(sorted(map(str, ALL))), packages=())
    from hmapdev.build.dependencies.resolve import resolve
    from hmapdev.build.dependencies.uv import UnsatisfiableError, Uv

    uv = Uv(project.root, project.report, offline=offline)
    try:
        return resolve(uv, wanted, platforms, old, renewed)
    except HmapError as error:
        fewer = _without_optional(wanted, old)
        if isinstance(error, UnsatisfiableError) or fewer == wanted or renewed:
            raise
    # The index is out of reach. This lock is stale, so the next build asks again.
    lock = old if old and not _staleness(old, fewer, platforms) else None
    lock = lock or new_lock(project, old, fewer, platforms, offline=offline)
    for name in set(wanted.optional) - set(fewer.optional):
        why = f"the optional package {name} is left out, since no index could be asked for it"
        project.report.warning("dependency-optional", why, hint="Build again when one can.")
    return lock


def _require_valid(wanted: Wanted, project: Project) -> None:
    if any(problem.code == "dependency-invalid" for problem in project.report.errors):
        project.report.stop_on_errors()
    if both := set(wanted.excluded).intersection(map(package_name, wanted.dependencies)):
        name = min(both)
        raise HmapError(
            f"exclude_dependencies: {name} is a direct dependency",
            file=PLG_JSON,
            hint=f"Take it off that list, or run `hmapdev remove {name}`.",
        )

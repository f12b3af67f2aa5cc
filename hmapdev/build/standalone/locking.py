"""Keep an interpreter in plg.lock."""

from collections.abc import Collection

from msgspec.structs import replace

from hmapdev.base.errors import HmapError
from hmapdev.base.platforms import Platform
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.lock import Interpreter, Lock, Wanted, write_lock
from hmapdev.build.dependencies.locking import new_lock, report_stale
from hmapdev.project.model import Project


def with_interpreter(
    lock: Lock | None,
    wanted: Wanted,
    platforms: Collection[Platform],
    project: Project,
    options: Options,
) -> Lock:
    """`lock`, or if it has no interpreter for these platforms a new one, which is saved."""
    lock = lock or new_lock(project, None, wanted, platforms, offline=options.offline)
    python, old = lock.wanted.carried_python, lock.interpreter
    locked = old.targets if old and old.python == python else {}
    lacking = [platform for platform in platforms if str(platform) not in locked]
    if not lacking:
        return lock
    why = f"has no Python {python} for {', '.join(map(str, lacking))}"
    report_stale(why, project.report, options, "hmapdev build --standalone")
    new = new_interpreter(python, lacking, options)
    lock = replace(lock, interpreter=Interpreter(python, new.targets | locked))
    if not options.checking:
        write_lock(project.root, lock)
    return lock


def new_interpreter(python: str, platforms: Collection[Platform], options: Options) -> Interpreter:
    if options.offline:
        raise HmapError(f"cannot lock Python {python} offline", hint="Run once without --offline.")
    from hmapdev.build.standalone.channel import resolve

    options.notify(f"Choosing the release of Python {python} to carry")
    return resolve(python, platforms)

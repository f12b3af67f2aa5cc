"""Versions of Python 3, and the interpreters that this machine has of them."""

import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterable
from functools import cache

# The versions that a bundle can be meant for.
OLDEST_MINOR, NEWEST_MINOR = 10, 20
ALL_MINORS = frozenset(range(OLDEST_MINOR, NEWEST_MINOR + 1))
# The PATH of a system service, and Homebrew's folder.
SERVICE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/homebrew/bin"
CARRY_ONE = "A bundle that is built with --standalone carries its own Python."


def minor_of(version: str) -> int:
    return int(version.removeprefix("3."))


def minors_in(versions: Iterable[str]) -> frozenset[int]:
    """The minor numbers that words such as `3.11` and `3.12+` stand for."""
    minors: set[int] = set()
    for version in versions:
        minor = minor_of(version.removesuffix("+"))
        minors.update(range(minor, NEWEST_MINOR + 1) if version.endswith("+") else [minor])
    return frozenset(minors)


def spell(minors: Collection[int]) -> tuple[str, ...]:
    """The shortest words for `minors_in`."""
    open_from = NEWEST_MINOR + 1
    while open_from - 1 in minors:
        open_from -= 1
    words = [f"3.{minor}" for minor in sorted(minors) if minor < open_from]
    return (*words, f"3.{open_from}+") if open_from <= NEWEST_MINOR else tuple(words)


def in_prose(versions: Iterable[str]) -> str:
    *others, last = (version.replace("+", " or later") for version in versions)
    return f"{', '.join(others)} or {last}" if others else last


def find_python(minors: Collection[int]) -> str | None:
    """An interpreter of one of these versions: `$HOMEAGENT_PYTHON`, or else the running one, if
    it fits, and otherwise the first `python3.X` on PATH that works."""
    chosen = os.environ.get("HOMEAGENT_PYTHON") or sys.executable
    if chosen == sys.executable and sys.version_info.minor in minors:
        return chosen
    others = (f"{place}/python3.{n}" for n in sorted(minors) for place in os.get_exec_path())
    for program in (chosen, *filter(os.path.exists, others)):
        if (answer := _ask(program)) and answer[0] in minors:
            return answer[1]
    return None


def service_has_python(minors: Collection[int]) -> bool:
    """Whether a bundle that a service starts finds one: by `python3`, and then `python3.X`."""

    def minor(name: str) -> int | None:
        program = shutil.which(name, path=SERVICE_PATH)
        # A hardened service sees no home folder, where a version manager's link would lead.
        if not program or os.path.realpath(program).startswith(("/home/", "/root/")):
            return None
        return answer[0] if (answer := _ask(program)) else None

    first = minor("python3")
    return first is not None and (
        first in minors or any(minor(f"python3.{n}") == n for n in minors)
    )


@cache
def _ask(program: str) -> tuple[int, str] | None:
    """The version and the real program behind a name, which may be a version manager's shim."""
    question = "import sys; print(sys.version_info[1], sys.executable, end='')"
    command = [program, "-I", "-S", "-X", "utf8", "-c", question]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        minor, path = os.fsdecode(done.stdout).split(" ", 1)
        return int(minor), path
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None

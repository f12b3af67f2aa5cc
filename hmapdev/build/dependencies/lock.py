"""plg.lock: the exact packages of a plugin, with no word on where they came from."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from hmapdev.base.documents import require_format
from hmapdev.base.errors import HmapError
from hmapdev.base.files import write_atomic
from hmapdev.build.builder import Options
from hmapdev.project.manifest import PYTHON_PATTERN, read_object
from hmapdev.project.model import Project

LOCK = "plg.lock"
FORMAT = 1


# These go into a requirements file, where stray text could pass for an option.
class Package(msgspec.Struct, frozen=True, omit_defaults=True):
    name: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][\w.-]*\Z")]
    version: Annotated[str, Meta(pattern=r"\A[\w.!+-]+\Z")]
    marker: Annotated[str, Meta(pattern=r"\A[\w .,*'\"()<>=!~+-]*\Z")] = ""
    hashes: tuple[Annotated[str, Meta(pattern=r"\A\w+:[0-9a-f]+\Z")], ...] = ()


class Lock(msgspec.Struct, frozen=True):
    format: int
    python: Annotated[str, Meta(pattern=PYTHON_PATTERN)]
    dependencies: tuple[str, ...]
    packages: tuple[Package, ...]


def current_lock(project: Project, requirements: Sequence[str], options: Options) -> Lock | None:
    """The project's lock, resolved again and saved if it is stale. None if none is needed."""
    report, old = project.report, None
    with report.catching("lock-invalid", file=LOCK):
        old = read_lock(project.root)
    if not old and (project.root / LOCK).exists():
        report.stop_on_errors()
    if not old and not requirements:
        return None
    wanted = tuple(sorted({requirement.strip() for requirement in requirements}))
    running = f"3.{sys.version_info.minor}"
    python = min(options.pythons or project.manifest.pythons or [old.python if old else running])
    if old and (old.dependencies, old.python) == (wanted, python):
        return old
    why = "does not match the dependencies and the Python version" if old else "is missing"
    hint = "Run `hmapdev build`, and commit the file."
    if options.frozen or options.checking:
        (report.error if options.frozen else report.warning)(
            "lock-stale", why, file=LOCK, hint=hint
        )

    from hmapdev.build.dependencies.resolve import require_valid, resolve

    require_valid(wanted, report)
    if options.frozen:
        report.stop_on_errors()
    packages = resolve(wanted, python, old, project.root, options) if wanted else ()
    lock = Lock(FORMAT, python, wanted, packages)
    if not options.checking:
        write_atomic(project.root / LOCK, msgspec.json.format(msgspec.json.encode(lock)) + b"\n")
    return lock


def read_lock(root: Path) -> Lock | None:
    if not (root / LOCK).exists():
        return None
    hint = "Delete it, and run `hmapdev build` to resolve the dependencies again."
    try:
        document = read_object(root, LOCK)
    except HmapError as error:
        raise HmapError(error.message, hint=hint) from None
    if isinstance(found := document.get("format"), int):
        require_format(found, FORMAT, "the lock")
    try:
        return msgspec.convert(document, Lock)
    except ValueError as error:
        raise HmapError(f"is damaged: {error}", hint=hint) from None

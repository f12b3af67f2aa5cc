"""Build a stranger's project for a host, in a process that can reach nothing of the owner's.

    python -m hmapdev.families.from_source SCRATCH

This process runs none of the project's code. It gives up its rights so that no link, include or
path in a manifest can lead it, uv or Go to a private file.
"""

import os
import sys
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hmapdev.base.errors import HmapError, explained
from hmapdev.base.platforms import Platform
from hmapdev.base.pythons import minor_of
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.lock import (
    FORMAT,
    LOCK,
    Lock,
    Package,
    Wanted,
    read_lock,
    write_lock,
)
from hmapdev.build.dependencies.solver import Solver
from hmapdev.build.dependencies.uv import UnsatisfiableError, Uv
from hmapdev.build.pipeline import plan, prepare
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.source import SOURCE_FILE, Built, ConflictError, Order
from hmapdev.bundle.writer import Writer
from hmapdev.confinement.landlock import Rule
from hmapdev.confinement.spawning import restrict_self
from hmapdev.families.registry import open_builder
from hmapdev.project.model import Project
from hmapdev.project.problems import Report

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LONGEST_POINTER = 1024


class Job(msgspec.Struct):
    order: Order
    rules: list[Rule] | None
    """None where they cannot be enforced."""
    variables: dict[str, str]
    """Those that may hold a login. /proc shows only the ones that a process started with."""


class Outcome(msgspec.Struct):
    built: Built | None = None
    error: str = ""
    hint: str = ""
    is_conflict: bool = False


def build(order: Order, outdir: Path) -> Built:
    root, source, report = Path(order.folder), order.source, Report()
    if source.lock and not (root / LOCK).is_symlink() and not (root / LOCK).exists():
        (root / LOCK).write_text(source.lock, "utf-8")
    if order.newcomer:
        _prefer_tested_versions(order, report)
    # The owner's folder stays as it is, and its lock is for its own targets.
    options = Options(
        [order.platform],
        bundle=False,
        large=order.may_be_large or None,
        pythons=[order.python],
        checking=source.is_folder,
        checkout=None if source.is_folder else root,
    )
    builder = open_builder(root, options, report)
    project, outputs = builder.project, prepare(builder).outputs
    _refuse_pointers(project)
    report.stop_on_errors()
    source = replace(
        source, lock=msgspec.json.encode(lock).decode() if (lock := read_lock(root)) else ""
    )
    entries = [entry for entry in outputs[0].entries if entry.name != SOURCE_FILE]
    entries.append(Entry(SOURCE_FILE, msgspec.json.encode(source)))
    writer = Writer(root, large=builder.is_large)
    planned = plan(outputs[0]._replace(entries=entries), project, outdir, writer)
    (written,) = writer.write_all([planned])
    # Advice on the manifests is for the author, but whoever installs must know what is missing.
    told = [
        each
        for each in report.warnings
        if each.code.startswith(("dependency-", "config-", "data-"))
    ]
    warnings = [f"{each.headline}\n{each.hint}".strip() for each in told]
    return Built(
        str(written.path), project.manifest.name, project.manifest.version, warnings, source
    )


def _prefer_tested_versions(order: Order, report: Report) -> None:
    """Lock what the newcomer to a set was tested with, and move nothing that the others use.

    One date for the whole set would be right for only one of its members.
    """
    root, members = Path(order.folder), order.source.members
    member, old = members[order.newcomer], read_lock(root)
    here = Environment(Platform(*order.platform.split("/")), minor_of(order.python))
    solver = Solver(Uv(root, report, offline=False), ())
    versions = (
        {each.name: each for each in old.packages if here.matches(each.marker)} if old else {}
    )

    def solved(requirements: list[str], *options: str, keeps: bool = True) -> dict[str, Package]:
        preferred = versions.values() if keeps else ()
        found = solver.solve(requirements, [*here.uv_options, *options], preferred)
        return {each.package.name: each.package for each in found}

    others = [each.requirement for each in members.values() if each is not member]
    in_use = solved(others) if others else {}
    if member.as_of:
        try:
            versions |= solved([member.requirement], f"--exclude-newer={member.as_of}", keeps=False)
        except UnsatisfiableError:
            why = f"the packages of {member.as_of[:10]}, when it was tested, cannot be had"
            hint = "Newer ones are used. A mirror may not say when packages were published."
            report.warning("dependency-undated", why, hint=hint)
    versions |= in_use
    try:
        versions |= solved([*others, member.requirement])
    except UnsatisfiableError as error:
        raise (ConflictError if others else HmapError)(error.message, hint=error.hint) from None
    nothing = Wanted(python=(order.python,), dependencies=())
    packages = tuple(versions.values())
    write_lock(root, Lock(format=FORMAT, wanted=nothing, targets=(), packages=packages))


def _refuse_pointers(project: Project) -> None:
    for name, file in project.files.items():
        if file.status.st_size < _LONGEST_POINTER and file.read().startswith(_LFS_POINTER):
            why = "is kept in Git LFS, and only a pointer to it is here"
            hint = "Clone the repository with git-lfs installed, and install the folder."
            project.report.error("file-unreadable", why, file=name, hint=hint)


def main(scratch: Path) -> None:
    job = msgspec.json.decode(sys.stdin.buffer.read(), type=Job)
    os.environ.update(job.variables)
    if job.rules is not None:
        restrict_self(job.rules)
    try:
        outcome = Outcome(build(job.order, scratch))
    except (HmapError, OSError) as cause:
        error = explained(cause)
        hint = "" if isinstance(cause, PermissionError) else error.hint
        outcome = Outcome(None, error.message, hint, isinstance(error, ConflictError))
    sys.stdout.buffer.write(msgspec.json.encode(outcome))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

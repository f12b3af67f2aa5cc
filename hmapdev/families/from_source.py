"""Build a stranger's project for a host, in a process that can reach nothing of the owner's.

    python -m hmapdev.families.from_source SCRATCH

This process runs none of the project's code. It gives up its rights so that no link, include or
path in a manifest can lead it, uv or Go to a private file.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hmapdev.base.errors import HmapError, explained
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.lock import (
    LOCK,
    read_lock,
)
from hmapdev.build.dependencies.tested import prefer_tested_versions
from hmapdev.build.pipeline import plan, prepare
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.source import SOURCE_FILE, Built, ConflictError, Order
from hmapdev.bundle.writer import Writer
from hmapdev.confinement.landlock import Rule
from hmapdev.confinement.spawning import restrict_self
from hmapdev.families.registry import open_builder
from hmapdev.project.fields import UNKNOWN_KEY
from hmapdev.project.problems import Report

_FOR_THE_AUTHOR = ("sdk-unpinned", "lock-stale", "dependency-inferred", UNKNOWN_KEY)
_PRIVATE = ("secret-skipped", "config-skipped")


class Job(msgspec.Struct):
    order: Order
    rules: list[Rule] | None
    """None where they cannot be enforced."""
    variables: dict[str, str]
    """They may hold a login, and /proc shows those that a process was started with."""


class Outcome(msgspec.Struct):
    built: Built | None = None
    error: str = ""
    hint: str = ""
    is_conflict: bool = False


def build(order: Order, outdir: Path) -> Built:
    root, source = order.root, order.source
    if source.lock and not os.path.lexists(root / LOCK):
        (root / LOCK).write_text(source.lock, "utf-8")
    if source.members and not order.newcomer:
        with suppress(HmapError):  # Taking a member out of a set should need no network.
            return _build(order, outdir, offline=True)
    return _build(order, outdir, offline=False)


def _build(order: Order, outdir: Path, *, offline: bool) -> Built:
    root, source, report = order.root, order.source, Report()
    if order.newcomer:
        prefer_tested_versions(order, report)
    options = Options(
        [order.platform],
        bundle=False,
        large=order.may_be_large or None,
        pythons=[order.python],
        offline=offline,
        checkout=None if source.is_folder else Path(order.folder),
        checking=source.is_folder,  # The owner's folder stays as it is, lock and all.
    )
    builder = open_builder(root, options, report)
    project, outputs = builder.project, prepare(builder).outputs
    report.stop_on_errors()
    lock = read_lock(root)
    source = replace(source, lock=msgspec.json.encode(lock).decode() if lock else "")
    entries = [entry for entry in outputs[0].entries if entry.name != SOURCE_FILE]
    output = outputs[0]._replace(
        entries=[*entries, Entry(SOURCE_FILE, msgspec.json.encode(source))]
    )
    writer = Writer(root, large=builder.is_large)
    (written,) = writer.write_all([plan(output, project, outdir, writer)])
    told = (each for each in report.warnings if each.code not in _FOR_THE_AUTHOR)
    manifest, packages = project.manifest, [each.name for each in lock.packages] if lock else []
    how = f"Give the installed plugin its settings with: hmapdev plugins config {manifest.name}"
    warnings = [
        f"{each.headline}\n{how if each.code in _PRIVATE else each.hint}".strip() for each in told
    ]
    return Built(str(written.path), manifest.name, warnings, source, packages)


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
        if "[checkout-incomplete]" in error.message and not job.order.source.is_folder:
            hint = "To do that, clone it yourself, and install the folder."
        outcome = Outcome(None, error.message, hint, isinstance(error, ConflictError))
    sys.stdout.buffer.write(msgspec.json.encode(outcome))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

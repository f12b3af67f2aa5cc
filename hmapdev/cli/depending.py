"""What `add`, `remove`, `update` and `sync` share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hmapdev.base.errors import UsageError
from hmapdev.cli import output

if TYPE_CHECKING:
    from hmapdev.build.managing import Dependencies
    from hmapdev.build.python import PythonBuilder

ProjectOption = Annotated[Path, typer.Option("--project", metavar="DIR", help="The project.")]


@contextmanager
def python_builder(
    folder: Path, *, offline: bool, frozen: bool = False
) -> Iterator["PythonBuilder"]:
    """Only problems with packages are shown: unfinished code must not keep one from being added."""
    from hmapdev.build.builder import Options
    from hmapdev.build.python import PythonBuilder
    from hmapdev.families.registry import open_builder
    from hmapdev.project.problems import Report

    report = Report()
    options = Options(offline=offline, frozen=frozen, notify=output.note)
    builder = open_builder(folder, options, report)
    if not isinstance(builder, PythonBuilder):
        raise UsageError(
            f"this is for Python packages, and the plugin is in {builder.project.kind}"
        )
    report.stop_on_errors()
    yield builder
    for problem in report.warnings:
        if problem.code.startswith(("dependency", "python-version")):
            output.warning(problem.headline, problem.hint)


@contextmanager
def editing(folder: Path, *, offline: bool) -> Iterator["Dependencies"]:
    """Afterwards, a `.venv` that `sync` has filled is brought up to date."""
    from hmapdev.base.files import locked
    from hmapdev.build import workspace
    from hmapdev.build.managing import Dependencies
    from hmapdev.families.registry import family_of

    with python_builder(folder, offline=offline) as builder, locked(builder.project.root):
        dependencies = Dependencies(builder, family_of(builder.project.root).dependency_lists())
        yield dependencies
    if dependencies.has_changed and workspace.is_synced(builder.project.root):
        with python_builder(folder, offline=offline) as edited:
            workspace.sync(edited)


def show(changes: Sequence[str], otherwise: str = "No version changed") -> None:
    output.result("\n".join(changes) or otherwise)

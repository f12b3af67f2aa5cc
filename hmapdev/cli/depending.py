"""What `add`, `remove`, `update` and `sync` share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hmapdev.cli import output

if TYPE_CHECKING:
    from hmapdev.build.managing import Dependencies
    from hmapdev.project.problems import Report

ProjectOption = Annotated[Path, typer.Option("--project", metavar="DIR", help="The project.")]


@contextmanager
def package_report() -> Iterator["Report"]:
    """Only problems with packages are shown: unfinished code must not keep one from being added."""
    from hmapdev.project.problems import Report

    report = Report()
    yield report
    for problem in report.warnings:
        if problem.code.startswith(("dependency", "python-version")):
            output.warning(problem.headline, problem.hint)


@contextmanager
def editing(folder: Path, *, offline: bool) -> Iterator["Dependencies"]:
    from hmapdev.build.builder import Options
    from hmapdev.families import depending

    options = Options(offline=offline, notify=output.note)
    with package_report() as report, depending.editing(folder, options, report) as dependencies:
        yield dependencies


def show(changes: Sequence[str], otherwise: str = "No version changed") -> None:
    output.result("\n".join(changes) or otherwise)

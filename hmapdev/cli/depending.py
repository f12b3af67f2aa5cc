"""The commands for a project's Python packages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hmapdev.cli import output
from hmapdev.cli.building import FrozenOption, OfflineOption

if TYPE_CHECKING:
    from hmapdev.build.managing import Dependencies
    from hmapdev.project.problems import Report

ProjectOption = Annotated[Path, typer.Option("--project", metavar="DIR", help="The project.")]


@contextmanager
def _package_report() -> Iterator["Report"]:
    """Only problems with packages are shown: unfinished code must not keep one from being added."""
    from hmapdev.project.problems import Report

    report = Report()
    yield report
    for problem in report.warnings:
        if problem.code.startswith(("dependency", "python-version")):
            output.warning(problem.headline, problem.hint)


@contextmanager
def _editing(folder: Path, *, offline: bool) -> Iterator["Dependencies"]:
    from hmapdev.build.builder import Options
    from hmapdev.families import depending

    options = Options(offline=offline, notify=output.note)
    with _package_report() as report, depending.editing(folder, options, report) as dependencies:
        yield dependencies


def _show(changes: Sequence[str], otherwise: str = "No version changed") -> None:
    output.result("\n".join(changes) or otherwise)


def add(
    requirements: Annotated[
        list[str], typer.Argument(metavar="REQUIREMENT...", help='Such as httpx or "pillow<12".')
    ],
    project: ProjectOption = Path(),
    offline: OfflineOption = False,
) -> None:
    """Add Python packages to a project and its lock."""
    with _editing(project, offline=offline) as dependencies:
        _show(dependencies.add(requirements))


def remove(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Packages that it lists.")],
    project: ProjectOption = Path(),
    offline: OfflineOption = False,
) -> None:
    """Remove Python packages from a project and its lock."""
    with _editing(project, offline=offline) as dependencies:
        _show(dependencies.remove(names))


def update(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Packages, or else all.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what is outdated, and change nothing.")
    ] = False,
    project: ProjectOption = Path(),
    offline: OfflineOption = False,
) -> None:
    """Lock the newest versions that a project's requirements allow."""
    with _editing(project, offline=offline) as dependencies:
        _show(dependencies.update(names or (), dry_run=dry_run), "Up to date")


def sync(
    project: ProjectOption = Path(), frozen: FrozenOption = False, offline: OfflineOption = False
) -> None:
    """Make .venv hold the locked packages and the SDK, for editors."""
    from hmapdev.build import workspace
    from hmapdev.build.builder import Options
    from hmapdev.families.depending import open_python_builder

    options = Options(frozen=frozen, offline=offline, notify=output.note)
    with _package_report() as report:
        vendored = workspace.sync(open_python_builder(project, options, report))
    count = len(vendored.distributions) if vendored else 0
    output.result(f"{project / workspace.VENV} has the SDK and {output.counted(count, 'package')}")

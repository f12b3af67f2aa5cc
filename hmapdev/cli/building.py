"""What the commands that build or check a project share: options, and printing problems."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from hmapdev.cli import output
from hmapdev.project.problems import Report

TargetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        metavar="TARGET",
        help="all, or OS/ARCH such as linux/arm64. Repeatable. Replaces the manifest's list.",
    ),
]
PythonOption = Annotated[
    list[str] | None,
    typer.Option(metavar="3.X", help="A Python to choose native wheels for. Repeatable."),
]
StandaloneOption = Annotated[
    bool | None,
    typer.Option(
        "--standalone/--no-standalone", help="Put a Python in each bundle that needs one."
    ),
]
LargeOption = Annotated[
    bool | None,
    typer.Option("--large/--no-large", help="Allow 512 MiB, which released kernels do not take."),
]
FrozenOption = Annotated[bool, typer.Option("--frozen", help="Fail if plg.lock is stale.")]
OfflineOption = Annotated[bool, typer.Option("--offline", help="Use only cached packages.")]


@contextmanager
def reporting(as_json: bool, **results: object) -> Iterator[Report]:
    """Print every problem that the block finds, and exit with 1 if any is an error."""
    report = Report()
    try:
        with report.catching("project"):
            yield report
    finally:
        if not as_json:
            for problem in report.warnings:
                output.warning(problem.headline, problem.hint)
            for problem in report.errors:
                output.error(problem.headline, problem.hint)
    if as_json:
        problems = [problem._asdict() for problem in report]
        output.result_json({"ok": not report.errors, **results, "problems": problems})
    if report.errors:
        raise typer.Exit(1)

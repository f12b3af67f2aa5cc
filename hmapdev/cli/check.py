from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hmapdev.cli import output

if TYPE_CHECKING:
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
FrozenOption = Annotated[bool, typer.Option("--frozen", help="Fail if plg.lock is stale.")]
OfflineOption = Annotated[bool, typer.Option("--offline", help="Use only cached packages.")]


@contextmanager
def reporting(as_json: bool, **results: object) -> Iterator["Report"]:
    """Print every problem that the block finds, and exit with 1 if any is an error."""
    from hmapdev.project.problems import Report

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


def command(
    plugin: Annotated[Path, typer.Argument(help="A project's folder, or a bundle.")] = Path(),
    targets: TargetOption = None,
    python: PythonOption = None,
    frozen: FrozenOption = False,
    offline: OfflineOption = False,
    as_json: output.JsonOption = False,
) -> None:
    """Report every problem of a project or a bundle, without running its code."""
    from hmapdev.families.registry import FAMILIES, open_builder, private_files_in_bundle

    with reporting(as_json) as report:
        if plugin.is_file():
            from hmapdev.build.audit import check_bundle

            code_checks = [family.check_bundle for family in FAMILIES]
            check_bundle(plugin, code_checks, private_files_in_bundle, report)
        else:
            from hmapdev.build.builder import Options
            from hmapdev.build.pipeline import check

            options = Options(
                targets or (),
                pythons=python or (),
                frozen=frozen,
                offline=offline,
                notify=output.note,
            )
            check(open_builder(plugin, options, report))
    if not as_json:
        count = len(report.warnings)
        noun = "warning" if count == 1 else "warnings"
        output.result(f"No errors, {count} {noun}" if count else "No problems")

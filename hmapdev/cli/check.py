from pathlib import Path
from typing import Annotated

import typer

from hmapdev.build.builder import Options
from hmapdev.build.pipeline import check
from hmapdev.cli import output
from hmapdev.cli.building import (
    FrozenOption,
    LargeOption,
    OfflineOption,
    PythonOption,
    StandaloneOption,
    TargetOption,
    reporting,
)
from hmapdev.families.registry import FAMILIES, open_builder, private_files_in_bundle


def command(
    plugin: Annotated[Path, typer.Argument(help="A project's folder, or a bundle.")] = Path(),
    targets: TargetOption = None,
    python: PythonOption = None,
    standalone: StandaloneOption = None,
    large: LargeOption = None,
    frozen: FrozenOption = False,
    offline: OfflineOption = False,
    as_json: output.JsonOption = False,
) -> None:
    """Report every problem of a project or a bundle, without running its code."""
    with reporting(as_json) as report:
        if plugin.is_file():
            from hmapdev.build.audit import check_bundle

            code_checks = [family.check_bundle for family in FAMILIES]
            check_bundle(plugin, code_checks, private_files_in_bundle, report)
        else:
            options = Options(
                targets or (),
                pythons=python or (),
                standalone=standalone,
                large=large,
                frozen=frozen,
                offline=offline,
                notify=output.note,
            )
            check(open_builder(plugin, options, report))
    if not as_json:
        count = len(report.warnings)
        output.result(f"No errors, {output.counted(count, 'warning')}" if count else "No problems")

from pathlib import Path
from typing import Annotated

import typer

from hmapdev.build.builder import Options
from hmapdev.build.pipeline import build
from hmapdev.bundle.rules import human_size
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
from hmapdev.cli.progress import progress_bar
from hmapdev.families.registry import open_builder


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The project.")] = Path(),
    targets: TargetOption = None,
    outdir: Annotated[Path | None, typer.Option(help="Where bundles go, if not dist/.")] = None,
    bundle: Annotated[
        bool | None, typer.Option("--bundle/--no-bundle", help="Put all targets in one file.")
    ] = None,
    python: PythonOption = None,
    standalone: StandaloneOption = None,
    large: LargeOption = None,
    frozen: FrozenOption = False,
    offline: OfflineOption = False,
    sdk_path: Annotated[
        Path | None, typer.Option(help="An SDK folder to use instead of the pinned version.")
    ] = None,
    replaces: Annotated[
        list[str] | None,
        typer.Option("--replace", "-R", metavar="MODULE=PATH", help="Replace a Go module."),
    ] = None,
    as_json: output.JsonOption = False,
) -> None:
    """Check a project and write a bundle for each target."""
    described: list[object] = []
    with reporting(as_json, bundles=described) as report, progress_bar("Packing") as progress:
        options = Options(
            targets=targets or (),
            outdir=outdir,
            bundle=bundle,
            pythons=python or (),
            standalone=standalone,
            large=large,
            frozen=frozen,
            offline=offline,
            sdk_path=sdk_path,
            replaces=replaces or (),
            notify=output.note,
        )
        built = build(open_builder(folder, options, report), progress)
        described += [file._asdict() for file in built]
    if as_json:
        return
    for file in built:
        needs = f"  needs {file.needs}" if file.needs else ""
        output.result(f"{output.short_path(file.path)}  {human_size(file.size)}{needs}")

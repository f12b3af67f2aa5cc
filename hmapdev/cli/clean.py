from pathlib import Path
from typing import Annotated

import typer

from hmapdev.cli import output


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The project.")] = Path(),
    outdir: Annotated[Path | None, typer.Option(help="Where bundles went, if not dist/.")] = None,
    as_json: output.JsonOption = False,
) -> None:
    """Delete what builds wrote, and nothing else."""
    from hmapdev.build.pipeline import clean
    from hmapdev.families.registry import open_project
    from hmapdev.project.problems import Report

    removed = clean(open_project(folder, Report()), outdir)
    lines = [
        f"Removed {'the built files in ' if path.exists() else ''}{output.short_path(path)}"
        for path in removed
    ]
    output.report({"removed": removed}, "\n".join(lines) or "Nothing to remove", as_json)

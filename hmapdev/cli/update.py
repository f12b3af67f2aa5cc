from pathlib import Path
from typing import Annotated

import typer

from hmapdev.cli.building import OfflineOption
from hmapdev.cli.depending import ProjectOption, editing, show


def command(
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
    with editing(project, offline=offline) as dependencies:
        show(dependencies.update(names or (), dry_run=dry_run), "Up to date")

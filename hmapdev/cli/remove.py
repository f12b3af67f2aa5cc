from pathlib import Path
from typing import Annotated

import typer

from hmapdev.cli.building import OfflineOption
from hmapdev.cli.depending import ProjectOption, editing, show


def command(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Packages that it lists.")],
    project: ProjectOption = Path(),
    offline: OfflineOption = False,
) -> None:
    """Remove Python packages from a project and its lock."""
    with editing(project, offline=offline) as dependencies:
        show(dependencies.remove(names))

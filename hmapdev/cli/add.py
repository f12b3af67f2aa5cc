from pathlib import Path
from typing import Annotated

import typer

from hmapdev.cli.building import OfflineOption
from hmapdev.cli.depending import ProjectOption, editing, show


def command(
    requirements: Annotated[
        list[str], typer.Argument(metavar="REQUIREMENT...", help='Such as httpx or "pillow<12".')
    ],
    project: ProjectOption = Path(),
    offline: OfflineOption = False,
) -> None:
    """Add Python packages to a project and its lock."""
    with editing(project, offline=offline) as dependencies:
        show(dependencies.add(requirements))

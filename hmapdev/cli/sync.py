from pathlib import Path

from hmapdev.cli import output
from hmapdev.cli.check import FrozenOption, OfflineOption
from hmapdev.cli.depending import ProjectOption, python_builder


def command(
    project: ProjectOption = Path(), frozen: FrozenOption = False, offline: OfflineOption = False
) -> None:
    """Make .venv hold the locked packages and the SDK, for editors."""
    from hmapdev.build.workspace import VENV, sync

    with python_builder(project, offline=offline, frozen=frozen) as builder:
        vendored = sync(builder)
    count = len(vendored.distributions) if vendored else 0
    output.result(f"{project / VENV} has the SDK and {count} package{'' if count == 1 else 's'}")

from pathlib import Path

from hmapdev.cli import output
from hmapdev.cli.building import FrozenOption, OfflineOption
from hmapdev.cli.depending import ProjectOption, package_report


def command(
    project: ProjectOption = Path(), frozen: FrozenOption = False, offline: OfflineOption = False
) -> None:
    """Make .venv hold the locked packages and the SDK, for editors."""
    from hmapdev.build.builder import Options
    from hmapdev.build.workspace import VENV, sync
    from hmapdev.families.depending import open_python_builder

    options = Options(frozen=frozen, offline=offline, notify=output.note)
    with package_report() as report:
        vendored = sync(open_python_builder(project, options, report))
    count = len(vendored.distributions) if vendored else 0
    output.result(f"{project / VENV} has the SDK and {output.counted(count, 'package')}")

"""Open a project of any Python family to work on its packages."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.files import locked
from hmapdev.build import workspace
from hmapdev.build.builder import Options
from hmapdev.build.managing import Dependencies
from hmapdev.build.python import PythonBuilder
from hmapdev.families.registry import open_builder, project_root
from hmapdev.project.problems import Report


def open_python_builder(folder: Path, options: Options, report: Report) -> PythonBuilder:
    builder = open_builder(folder, options, report)
    if not isinstance(builder, PythonBuilder):
        kind = builder.project.kind
        raise UsageError(f"this is for Python packages, and the plugin is in {kind}")
    report.stop_on_errors()
    return builder


@contextmanager
def editing(folder: Path, options: Options, report: Report) -> Iterator[Dependencies]:
    """Afterwards, a `.venv` that `sync` has filled is brought up to date."""
    root = project_root(folder)
    with locked(root):
        builder = open_python_builder(root, options, report)
        dependencies = Dependencies(builder)
        yield dependencies
        if dependencies.has_changed and workspace.is_synced(root):
            try:
                workspace.sync(open_python_builder(root, options, Report()))
            except HmapError as error:  # The edit is saved, so the command has not failed.
                why = f"{workspace.VENV} was not updated"
                report.warning("dependency-sync", why, hint=str(error))

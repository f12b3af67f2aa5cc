"""Build a project to run it on this machine, and tell when it needs building again."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.base.found import stamp_at, stamp_of
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.lock import LOCK, read_lock
from hmapdev.build.dependencies.pyproject import PYPROJECT
from hmapdev.build.dependencies.requirements import REQUIREMENTS
from hmapdev.build.pipeline import plan, prepare
from hmapdev.build.rawfiles import local_selections
from hmapdev.bundle.writer import Writer
from hmapdev.families.registry import FAMILIES, open_builder
from hmapdev.project.files import project_selection
from hmapdev.project.manifest import PLG_JSON
from hmapdev.project.problems import Problem, Report
from hmapdev.project.walk import Walk


class LocalBuild(NamedTuple):
    path: Path
    name: str
    warnings: list[Problem]
    code_root: str
    """The bundle's folder that holds the author's files."""
    local_files: Mapping[str, Path]
    """Project files that stay out of the bundle but belong in a local run, by their place in it."""
    rewritten: list[Path]
    """Project files that the build itself changed."""


def build_for_host(folder: Path, outdir: Path) -> LocalBuild:
    """Write one bundle into `outdir`, leaving `build/` and `dist/` alone.

    Raises `HmapError` with every error in its text.
    """
    report = Report()
    builder = open_builder(folder, Options(["native"], bundle=False), report)
    project, outputs = builder.project, prepare(builder).outputs
    report.stop_on_errors()
    writer = Writer(project.root, large=builder.is_large)
    (written,) = writer.write_all([plan(outputs[0], project, outdir, writer)])
    name = project.manifest.name
    # This run has the files that bundles lack.
    withheld = project.files.withheld
    warnings = [problem for problem in report.warnings if problem.file not in withheld]
    local_files = builder.local_files()
    return LocalBuild(
        written.path, name, warnings, builder.code_root, local_files, builder.rewritten
    )


class Snapshot(NamedTuple):
    folders: list[Path]
    """Watch these, not recursively. After any event, take a new snapshot."""
    stamps: dict[str, str]
    """If these differ from the last ones, build again."""

    def accept(self, path: Path) -> None:
        """Take a file as it is now for unchanged."""
        self.stamps[str(path)] = stamp_at(path)


def snapshot(folder: Path, also: Iterable[Path] = ()) -> Snapshot:
    """The state of all that a build reads, and of the files `also`, even in a broken project."""
    root = folder.resolve()
    report = Report()
    walk = Walk(root, project_selection(root, report), report)
    stamps = {name: stamp_of(file.status) for name, file in walk.files.items()}
    folders = list(walk.folders)
    others = [
        (sibling, project_selection(sibling, report)) for sibling in _dependency_folders(root)
    ]
    others += [(root, selection) for selection in local_selections(root)]
    for other, selection in others:
        its = Walk(other, selection, report)
        stamps |= {file.path: stamp_of(file.status) for file in its.files.values()}
        folders += its.folders
    settings = [PLG_JSON, LOCK, PYPROJECT, REQUIREMENTS]
    settings += [name for each in FAMILIES for name in each.setting_files]
    for path in (*(root / name for name in settings), *also):
        stamps[str(path)] = stamp_at(path)
    return Snapshot([Path(name) for name in dict.fromkeys(folders)], stamps)


def _dependency_folders(root: Path) -> list[Path]:
    try:
        lock = read_lock(root)
    except HmapError:
        return []
    paths = lock.wanted.folders.values() if lock else ()
    return [(root / path).resolve() for path in paths if (root / path).is_dir()]

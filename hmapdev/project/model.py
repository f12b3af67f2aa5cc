"""One `Project` for every kind of plugin."""

import os
from functools import cached_property
from pathlib import Path

from hmapdev.base.errors import HmapError
from hmapdev.project import kinds
from hmapdev.project.files import Listing, list_files
from hmapdev.project.manifest import MANIFEST, Manifest
from hmapdev.project.problems import Report


class Project:
    """A plugin's folder as it is now. Open it again to see later edits."""

    def __init__(self, root: Path, kind: str, manifest: Manifest, report: Report) -> None:
        self.root = root
        self.kind = kind
        """python, go, lua, xiaoqing or maibot."""
        self.manifest = manifest
        self.report = report

    @cached_property
    def files(self) -> Listing:
        """The author's files that may ship, by their names relative to `root`."""
        outdir = os.path.relpath(self.root / self.manifest.outdir, self.root)
        return list_files(self.root, self.report, outdir)

    def check(self) -> None:
        """Report the problems that need no build to find."""
        if self.manifest.rawfiles:
            self.report.error(
                "manifest-field",
                "is not supported",
                file=MANIFEST,
                field="rawfiles",
                hint="Put those files in rawfile/, which is packed as it is.",
            )
        if self.kind in kinds.CHECKS:
            kinds.load(kinds.CHECKS, self.kind, self.kind)(self, self.report)


def open_project(folder: Path, report: Report) -> Project:
    """Raises `HmapError` only if the manifest cannot be read at all."""
    root = folder.resolve()
    if not root.is_dir():
        raise HmapError(f"{folder} {'is not a folder' if root.exists() else 'does not exist'}")
    family = kinds.family_of(root)
    manifest = kinds.load(kinds.READERS, family, f"a {family} plugin")(root, report)
    kind = kinds.language_of(root, manifest) if family == "homeagent" else family
    return Project(root, kind, manifest, report)

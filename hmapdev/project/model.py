"""One `Project` for every kind of plugin."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from hmapdev.project.files import Listing, list_files
from hmapdev.project.manifest import ProjectManifest
from hmapdev.project.privacy import PrivateFiles
from hmapdev.project.problems import Report


class Project:
    """A plugin's folder as it is now. Open it again to see later edits."""

    def __init__(
        self,
        root: Path,
        kind: str,
        manifest: ProjectManifest,
        report: Report,
        private_files: Sequence[PrivateFiles] = (),
    ) -> None:
        self.root = root
        self.kind = kind
        """The name of its family."""
        self.manifest = manifest
        self.report = report
        self._private_files = private_files

    @cached_property
    def files(self) -> Listing:
        """The author's files that may ship, by their names relative to `root`."""
        outdir = os.path.relpath(self.root / self.manifest.outdir, self.root)
        return list_files(self.root, self.report, outdir, self._private_files)

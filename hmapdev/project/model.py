"""One `Project` for every kind of plugin."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from hmapdev.base.errors import HmapError
from hmapdev.project.files import Listing, list_files
from hmapdev.project.manifest import ProjectManifest
from hmapdev.project.privacy import PrivateFiles
from hmapdev.project.problems import Report
from hmapdev.project.repository import top_of


class Project:
    """A plugin's folder as it is now. Open it again to see later edits."""

    def __init__(
        self,
        root: Path,
        kind: str,
        manifest: ProjectManifest,
        report: Report,
        private_files: Sequence[PrivateFiles] = (),
        checkout: Path | None = None,
    ) -> None:
        self.root = root
        self.kind = kind
        """The name of its family."""
        self.manifest = manifest
        self.report = report
        report.ignored = manifest.ignore_checks
        self._private_files = private_files
        self.checkout = checkout
        """For a stranger's project, the folder that it came in."""

    def require_own(self, path: Path, name: str) -> None:
        """Refuse what lies outside the repository: a clone must not reach the user's files."""
        top = self.checkout or top_of(self.root)
        if top and not path.resolve().is_relative_to(top.resolve()):
            hint = "Move it into the repository, or depend on a release or a git address."
            raise HmapError(f"{name} is outside the project's repository", hint=hint)

    @cached_property
    def files(self) -> Listing:
        """The author's files that may ship, by their names relative to `root`."""
        outdir = os.path.relpath(self.root / self.manifest.outdir, self.root)
        return list_files(self.root, self.report, outdir, self._private_files)

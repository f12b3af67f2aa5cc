"""What the toolchain asks of each kind of plugin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from hmapdev.project.manifest import ProjectManifest, read_manifest
from hmapdev.project.privacy import PrivateFiles
from hmapdev.project.problems import Report

if TYPE_CHECKING:
    from hmapdev.build.audit import UnpackedBundle
    from hmapdev.build.builder import Builder, Options
    from hmapdev.project.model import Project
    from hmapdev.project.scaffold import Skeleton


class Evidence(Enum):
    """What shows that a folder belongs to a family."""

    NONE = auto()
    CODE = auto()
    """It holds the family's kind of code, which another family's folder might too."""
    MANIFEST = auto()
    """A manifest says so."""


class Family(Protocol):
    """One kind of plugin.

    Every family is imported to detect one, so each method imports what it needs when called.
    """

    name: str
    language: str
    templates: Sequence[str]
    """The values of `init --template` that it serves, for its language."""
    code_glob: str = ""
    """The files at the top of a folder that suggest its language."""
    setting_files: Sequence[str] = ()
    """Files that shape a build, even if they do not ship. Its own manifest comes first."""
    private_files: Sequence[PrivateFiles] = ()
    """Where its plugins keep what is their users' own."""

    def detect(self, root: Path, settings: Mapping[str, object]) -> Evidence:
        """`settings` are the unchecked keys of plg.json, and are empty without that file."""
        if settings.get("language") == self.language:
            return Evidence.MANIFEST
        return Evidence.CODE if any(root.glob(self.code_glob)) else Evidence.NONE

    def read(self, root: Path, report: Report) -> ProjectManifest:
        """Report what is wrong in the manifests. Raise only if they cannot be read at all."""
        return read_manifest(root, report)

    def builder(self, project: Project, options: Options) -> Builder:
        """What checks the project's code and lists the files of its bundles."""

    def skeleton(self, template: str, name: str, sdk: str | None) -> Skeleton:
        """A new project, from one of `templates`. `sdk` is the pin that was asked for."""

    def check_bundle(self, unpacked: UnpackedBundle, report: Report) -> None:
        """Check the code in a finished bundle, if it is of this family."""
        return

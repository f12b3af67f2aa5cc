"""What a build for this machine gives. It is apart from `local`, which is slow to import."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from hmapdev.project.problems import Problem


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

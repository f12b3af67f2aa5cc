"""Find what a checkout lacks, or has only a stand-in for."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from hmapdev.base.found import File
from hmapdev.project.ignore import HMAPIGNORE
from hmapdev.project.problems import Report
from hmapdev.project.repository import Repository

_POINTER = b"version https://git-lfs.github.com/spec/"
# Three short lines, so no other file need be opened.
_POINTER_SIZES = range(100, 160)
_SUBMODULE_PATH = re.compile(r'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$')
_OR_LEAVE_OUT = f"If the plugin can do without it, list it in {HMAPIGNORE}."


def report_pointers(files: Mapping[str, File], report: Report) -> None:
    for name, file in files.items():
        if file.status.st_size in _POINTER_SIZES and _is_pointer(file):
            why = "is a Git LFS pointer, and not the file that it stands for"
            hint = f"Install Git LFS, and run `git lfs pull`. {_OR_LEAVE_OUT}"
            report.guess("checkout-incomplete", why, file=name, hint=hint)


def _is_pointer(file: File) -> bool:
    return os.access(file.path, os.R_OK) and file.read().startswith(_POINTER)


def report_absent(names: Iterable[str], report: Report) -> None:
    for name in names:
        why = "is committed, but this sparse checkout lacks it"
        hint = f"Run `git sparse-checkout disable`. {_OR_LEAVE_OUT}"
        report.guess("checkout-incomplete", why, file=name, hint=hint)


def report_links(files: Mapping[str, File], repository: Repository, report: Report) -> None:
    for name in repository.links_as_text:
        if name in files and repository.has_unchanged(name, files[name]):
            why = "is a link that git wrote as text"
            hint = f"Clone with `-c core.symlinks=true`. {_OR_LEAVE_OUT}"
            report.guess("checkout-incomplete", why, file=name, hint=hint)


def report_submodules(
    root: Path, empty_folders: Iterable[str], repository: Repository | None, report: Report
) -> None:
    """A downloaded archive has .gitmodules, but no repository to ask."""
    for name in empty_folders:
        if _is_in_gitmodules(root / name) or (repository and name in repository.committed):
            why = "is a submodule that was never fetched"
            hint = f"Run `git submodule update --init --recursive`. {_OR_LEAVE_OUT}"
            report.guess("checkout-incomplete", why, file=name, hint=hint)


def _is_in_gitmodules(folder: Path) -> bool:
    lists = filter(os.path.isfile, (parent / ".gitmodules" for parent in folder.parents))
    return any(
        file.parent / path == folder
        for file in lists
        for path in _SUBMODULE_PATH.findall(os.fsdecode(file.read_bytes()))
    )

"""The folder that bundles go to. It may be shared with other projects and with anything else."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hmapdev.base.files import locked, write_atomic
from hmapdev.project.model import Project

SUMS = "SHA256SUMS"
_ENDING = r"_(?:(?:lua|bundle|(?:linux|darwin|freebsd)_[a-z0-9]+)\.hmap|source\.zip)"


def locate(project: Project, chosen: Path | None) -> Path:
    """`--outdir` is relative to the working folder, and the manifest's to the project."""
    return chosen.absolute() if chosen else project.root / (project.manifest.outdir or "dist")


def update_sums(folder: Path, digests: Mapping[str, str]) -> None:
    """List the given files, beside those already listed that are still there."""
    lines = {name: line for name, line in _read_sums(folder).items() if (folder / name).exists()}
    lines |= {name: f"{digest}  {name}\n" for name, digest in digests.items()}
    if lines:
        write_atomic(folder / SUMS, os.fsencode("".join(lines[name] for name in sorted(lines))))
    else:
        (folder / SUMS).unlink(missing_ok=True)


def _read_sums(folder: Path) -> dict[str, str]:
    path = folder / SUMS
    lines = os.fsdecode(path.read_bytes()).splitlines() if path.exists() else []
    return {line[66:]: f"{line}\n" for line in lines if line[66:] and "\0" not in line}


def remove_drafts(folder: Path, plugin: str) -> None:
    """Delete what a killed build left half written. The caller holds the folder's lock."""
    draft = re.compile(rf"\.(?:{re.escape(plugin)}{_ENDING}|{SUMS})\.[0-9a-f]{{8}}\.tmp")
    for name in filter(draft.fullmatch, os.listdir(folder)):
        (folder / name).unlink()


def clean(folder: Path, plugin: str) -> list[Path]:
    """Delete, and return, the bundles of `plugin` that a build has listed here."""
    if not folder.is_dir():
        return []
    with locked(folder):
        remove_drafts(folder, plugin)
        names = filter(re.compile(re.escape(plugin) + _ENDING).fullmatch, _read_sums(folder))
        listed = [folder / name for name in names]
        removed = [path for path in listed if path.is_file()]
        for path in removed:
            path.unlink()
        if listed:
            update_sums(folder, {})
            with suppress(OSError):
                folder.rmdir()
    return removed

"""The folder that bundles go to. It may be shared with other projects and with anything else."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hmapdev.base.files import clear_drafts, locked, write_atomic
from hmapdev.base.text import decode_as_saved
from hmapdev.bundle.checksums import SUMS
from hmapdev.project.model import Project

_ENDING = r"_(?:(?:lua|bundle|(?:linux|darwin|freebsd)_[a-z0-9]+)\.hmap|source\.zip)"


def locate(project: Project, chosen: Path | None) -> Path:
    """`--outdir` is relative to the working folder, and the manifest's to the project."""
    return chosen.absolute() if chosen else project.root / (project.manifest.outdir or "dist")


def update_sums(folder: Path, digests: Mapping[str, str]) -> None:
    """List the given files, and unlist bundles that are gone. Other lines stay as they are."""
    bundles, others = _read_sums(folder)
    bundles = {name: line for name, line in bundles.items() if (folder / name).exists()}
    bundles |= {name: f"{digest}  {name}" for name, digest in digests.items()}
    lines = [line for line in others if line[66:] not in digests]
    if lines := lines + [bundles[name] for name in sorted(bundles)]:
        write_atomic(folder / SUMS, os.fsencode("\n".join(lines) + "\n"))
    else:
        (folder / SUMS).unlink(missing_ok=True)


def _read_sums(folder: Path) -> tuple[dict[str, str], list[str]]:
    """The lines of bundles by their names, and the other lines."""
    path = folder / SUMS
    lines = decode_as_saved(path.read_bytes(), path).splitlines() if path.exists() else []
    is_bundle = re.compile(rf"[0-9a-f]{{64}} [ *][\w.-]+{_ENDING}").fullmatch
    bundles = {line[66:]: line for line in lines if is_bundle(line)}
    return bundles, [line for line in lines if not is_bundle(line)]


def remove_drafts(folder: Path, plugin: str) -> None:
    """Those of every target, since a killed build may have had others than this one."""
    clear_drafts(folder, f"{re.escape(plugin)}{_ENDING}|{SUMS}")


def clean(folder: Path, plugin: str) -> list[Path]:
    """Delete, and return, the bundles of `plugin` that a build has listed here."""
    if not folder.is_dir():
        return []
    with locked(folder):
        remove_drafts(folder, plugin)
        names = filter(re.compile(re.escape(plugin) + _ENDING).fullmatch, _read_sums(folder)[0])
        listed = [folder / name for name in names]
        removed = [path for path in listed if path.is_file()]
        for path in removed:
            path.unlink()
        if listed:
            update_sums(folder, {})
            with suppress(OSError):
                folder.rmdir()
    return removed

"""Packages that are built from a folder, such as a monorepo's sibling of the plugin."""

import base64
import hashlib
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from hmapdev.project.files import Listing, list_files
from hmapdev.project.ignore import HMAPIGNORE
from hmapdev.project.model import Project
from hmapdev.project.packages import package_name
from hmapdev.project.problems import Report


def files_of(folders: Mapping[str, str], project: Project) -> dict[str, Listing]:
    """What each package's build may see. It is chosen and screened as a project's files are."""
    found = {}
    for name, path in folders.items():
        report = Report()
        found[name] = list_files((project.root / path).resolve(), report)
        _report_hidden(found[name], report)
        project.report.include(report, path)
        if report.errors:
            project.report.stop_on_errors()
    return found


def _report_hidden(files: Listing, report: Report) -> None:
    """Generated code is often ignored, and no check reads a package's imports."""
    for name in files.hidden_by_git:
        if f"{os.path.dirname(name)}/__init__.py" in files:
            why = "is ignored by git, so its package is built without it"
            hint = f"In its {HMAPIGNORE}, `/{name}` silences this and `!/{name}` ships it."
            report.warning("dependency-skipped", why, file=name, hint=hint)


def digest_of(files: Listing) -> str:
    rows = [(n, f.executable, hashlib.sha256(f.read()).digest()) for n, f in sorted(files.items())]
    return hashlib.sha256(ascii(rows).encode()).hexdigest()


def copy_to(files: Listing, folder: Path) -> str:
    """Returns the copy's address."""
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(file.read())
        (folder / name).chmod(0o755 if file.executable else 0o644)
    return folder.as_uri()


def forget_paths(library: Path, names: Collection[str]) -> None:
    """Poetry writes into a package's metadata its siblings' paths, which no two builds share."""
    for info in library.glob("*.dist-info"):
        if package_name(info.name.partition("-")[0]) in names:
            metadata, record = info / "METADATA", info / "RECORD"
            data = re.sub(rb"(?m)^(Requires-Dist: .*?) @ file:\S+", rb"\1", metadata.read_bytes())
            metadata.write_bytes(data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            row = rb"\1,sha256=%b,%d" % (digest, len(data))
            record.write_bytes(
                re.sub(rb"(?m)^([^/\n]+-info/METADATA),.*", row, record.read_bytes())
            )

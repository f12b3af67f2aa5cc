"""Check a finished bundle, whoever made it."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from hmapdev.base.archives.members import create_file, make_folders
from hmapdev.build.pipeline import record
from hmapdev.build.python import DECLARE_IT, SDK_FOLDER, PythonBuilder
from hmapdev.bundle.manifest import BINARY, MANIFEST
from hmapdev.bundle.reader import Bundle, open_bundle
from hmapdev.project.files import File
from hmapdev.project.imports import report_missing, scan_code, top_modules
from hmapdev.project.manifest import Manifest
from hmapdev.project.model import Project
from hmapdev.project.problems import Report
from hmapdev.project.secrets import holds_private_key, is_secret_name
from hmapdev.sdk.store import check_pin

_ON_THE_PATH = re.compile(r"\.hmap/(?:sdk|lib|lib-\w+-\w+)/(.+)")
_LAUNCH = re.compile(rb'/launch\.py" ([\w.]+)(?: (3\.\d+))?')


def check_bundle(path: Path, report: Report) -> None:
    with report.catching("archive"), open_bundle(path) as bundle, TemporaryDirectory() as scratch:
        violations = bundle.violations()
        record(violations, report)
        record(bundle.differences(bundle.digests()), report)
        refused = {violation.file for violation in violations}
        own = [name for name in bundle.members if not name.startswith(".hmap/")]
        files = _extract(bundle, [name for name in own if name not in refused], Path(scratch))
        for name, file in files.items():
            if any(map(is_secret_name, name.split("/"))) or holds_private_key(file.path):
                hint = "Build without it, and replace the secret if the bundle was shared."
                report.error("secret-packed", "looks like a secret", file=name, hint=hint)
        if MANIFEST in files:
            _check_code(bundle, files, Path(scratch), report)


def _extract(bundle: Bundle, names: list[str], root: Path) -> dict[str, File]:
    make_folders(root, names)
    for name in names:
        create_file(f"{root}/{name}", bundle.archive.chunks(name), executable=False)
    return {name: File(f"{root}/{name}", (root / name).stat(), "") for name in names}


def _check_code(bundle: Bundle, files: dict[str, File], root: Path, report: Report) -> None:
    manifest = bundle.manifest
    if manifest.sdk:
        with report.catching("sdk", file=MANIFEST, field="sdk"):
            check_pin(manifest.sdk)
    if manifest.entry == "main.lua":
        Project(root, "lua", Manifest(manifest.name, manifest.version), report).check()
    is_python = BINARY in files and f"{SDK_FOLDER}/launch.py" in bundle.members
    if is_python and (launch := _LAUNCH.search(bundle.read(BINARY))):
        python = launch[2].decode() if launch[2] else None
        # An adapter decides what its plugins can import, so only their syntax is judged here.
        is_plain = launch[1].decode() == PythonBuilder.module
        entry = PythonBuilder.entry_file if is_plain else BINARY
        scan = scan_code(root, files, report, entry=entry, python=python)
        if is_plain:
            libraries = filter(None, map(_ON_THE_PATH.fullmatch, bundle.members))
            provided = top_modules(found[1] for found in libraries)
            report_missing(scan, provided, report, lambda _: DECLARE_IT)

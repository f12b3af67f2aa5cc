"""Check a finished bundle, whoever made it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hmapdev.base.archives.members import create_file, make_folders
from hmapdev.build.pipeline import record
from hmapdev.bundle.manifest import MANIFEST
from hmapdev.bundle.reader import Bundle, open_bundle
from hmapdev.project.files import File
from hmapdev.project.problems import Report
from hmapdev.project.secrets import holds_private_key, is_secret_name
from hmapdev.sdk.store import check_pin


class UnpackedBundle(NamedTuple):
    """A bundle, and a temporary copy of the author's files in it."""

    bundle: Bundle
    root: Path
    files: dict[str, File]


CodeCheck = Callable[[UnpackedBundle, Report], None]


def check_bundle(path: Path, code_checks: Iterable[CodeCheck], report: Report) -> None:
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
            _check_pin(bundle, report)
            for check_code in code_checks:
                check_code(UnpackedBundle(bundle, Path(scratch), files), report)


def _extract(bundle: Bundle, names: list[str], root: Path) -> dict[str, File]:
    make_folders(root, names)
    for name in names:
        create_file(f"{root}/{name}", bundle.archive.chunks(name), executable=False)
    return {name: File(f"{root}/{name}", (root / name).stat(), "") for name in names}


def _check_pin(bundle: Bundle, report: Report) -> None:
    if bundle.manifest.sdk:
        with report.catching("sdk", file=MANIFEST, field="sdk"):
            check_pin(bundle.manifest.sdk)

"""Check a finished bundle, whoever made it."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hmapdev.base.found import File
from hmapdev.build.pipeline import record
from hmapdev.bundle.filelist import Record
from hmapdev.bundle.manifest import MANIFEST
from hmapdev.bundle.reader import Bundle, open_bundle
from hmapdev.project.built_ins import check_name
from hmapdev.project.memo import Memo
from hmapdev.project.privacy import FindPrivateFiles, PrivateFiles, Screen
from hmapdev.project.problems import Report
from hmapdev.sdk.store import check_pin


class UnpackedBundle(NamedTuple):
    """A bundle, and a temporary copy of the author's files in it."""

    bundle: Bundle
    root: Path
    files: dict[str, File]


CodeCheck = Callable[[UnpackedBundle, Report], None]


def check_bundle(
    path: Path, code_checks: Iterable[CodeCheck], private_files: FindPrivateFiles, report: Report
) -> None:
    with report.catching("archive"), open_bundle(path) as bundle, TemporaryDirectory() as scratch:
        report.trusts_author = bundle.file_list is not None
        violations = bundle.violations()
        record(violations, report)
        for code, _, message, hint in bundle.cautions():
            report.warning(code, message, hint=hint)
        record(bundle.differences(bundle.digests()), report)
        refused = {violation.file for violation in violations}
        own = [name for name in bundle.members if not name.startswith(".hmap/")]
        files = _extract(bundle, [name for name in own if name not in refused], Path(scratch))
        _check_privacy(bundle, files, private_files(bundle.members.__contains__), report)
        if MANIFEST in files:
            _check_pin(bundle, report)
            check_name(bundle.manifest.name, report)
            for check_code in code_checks:
                check_code(UnpackedBundle(bundle, Path(scratch), files), report)


def _extract(bundle: Bundle, names: list[str], root: Path) -> dict[str, File]:
    bundle.archive.extract(root, names)
    return {name: File(f"{root}/{name}", (root / name).stat()) for name in names}


def _check_privacy(
    bundle: Bundle, files: dict[str, File], private: Sequence[PrivateFiles], report: Report
) -> None:
    built = bundle.file_list.record if bundle.file_list else Record()
    screen = Screen(files, private, Memo({}))
    refused = screen.refuse(lambda name, _: built.approves(name), report)
    hint = "Build without it, and replace any secret in it if the bundle was shared."
    for name, (_, secret, rule) in refused.items():
        if secret:
            why, line = f"holds {secret.kind}", secret.line
        else:
            why, line = rule.why if rule else "is named like a secret", None
        report.error("secret-packed", why, file=name, line=line, hint=hint)


def _check_pin(bundle: Bundle, report: Report) -> None:
    if bundle.manifest.sdk:
        with report.catching("sdk", file=MANIFEST, field="sdk"):
            check_pin(bundle.manifest.sdk)

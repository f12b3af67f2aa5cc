"""The compiler knows no ignore rules, so what it takes in is screened by itself."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from hmapdev.base.found import File
from hmapdev.families.go.overlay import go_files
from hmapdev.project.checkout import report_pointers
from hmapdev.project.ignore import HMAPIGNORE
from hmapdev.project.memo import Memo
from hmapdev.project.model import Project
from hmapdev.project.privacy import Screen

_EMBED = r"(?m)^[ \t]*//go:embed[ \t](.*)"
_EMBED_PATTERN = r'"([^"]+)"|`([^`]+)`|(\S+)'


def screen_compiled_files(project: Project) -> None:
    """Report secrets and LFS pointers that would be in the binary, though they are ignored."""
    unlisted = {}
    for path in _compiled_files(project):
        name = os.path.relpath(path, project.root)
        if name not in project.files and path.is_file():
            unlisted[name] = File(str(path), path.stat())
    report_pointers(unlisted, project.report)
    refused = Screen(unlisted, (), Memo({})).refuse(lambda name, _: False, project.report)
    for name, (_, secret, _) in refused.items():
        cause, line = (f"holds {secret.kind}", secret.line) if secret else ("is a secret", None)
        hint = f"Use a secret setting. If it is public, add the line `!{name}` to {HMAPIGNORE}."
        why = f"would be compiled in, and {cause}"
        project.report.error("secret-in-code", why, file=name, line=line, hint=hint)


def _compiled_files(project: Project) -> Iterator[Path]:
    vendor = project.root / "vendor"
    for folder in map(Path, project.files.folders):
        if folder.is_relative_to(vendor):
            continue
        for source in go_files(folder):
            yield source
            yield from _embedded_by(source)


def _embedded_by(source: Path) -> Iterator[Path]:
    data = source.read_bytes()
    if b"//go:embed" not in data:
        return
    for directive in re.findall(_EMBED, data.decode("utf-8", "replace")):
        for spellings in re.findall(_EMBED_PATTERN, directive):
            given = "".join(spellings)
            pattern = re.sub(r"\*+", "*", given.removeprefix("all:"))
            if {"", ".", ".."} & set(pattern.split("/")):
                continue  # Go refuses it.
            for found in source.parent.glob(pattern):
                yield found
                for inner in found.rglob("*"):
                    parts = inner.relative_to(found).parts
                    is_hidden = any(part.startswith((".", "_")) for part in parts)
                    if given.startswith("all:") or not is_hidden:
                        yield inner

"""Read requirements.txt as pip does."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from hmapdev.base.text import decode_as_saved
from hmapdev.project.problems import Report

REQUIREMENTS = "requirements.txt"

COMMENT = re.compile(r"(^|\s)#.*")
_HASHES = re.compile(r"\s--hash[= ]\s*\S+")
_INCLUDE = re.compile(r"(?:-r|--requirement[= ])\s*(.+)")
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "--trusted-host", "-f", "--find-links")


def read_requirements(root: Path, report: Report) -> Iterator[str]:
    """What requirements.txt lists, with the files that it includes."""
    files = [REQUIREMENTS] if (root / REQUIREMENTS).is_file() else []
    for name in files:
        # Only comments can hold anything but ASCII, so their encoding does not matter.
        text = decode_as_saved((root / name).read_bytes(), name, "replace")
        for numbers, line in logical_lines(text):
            if include := _INCLUDE.fullmatch(line):
                other = os.path.normpath(os.path.join(os.path.dirname(name), include[1]))
                if not (root / other).is_file():
                    report.error(
                        "dependency-invalid", f"{other} is missing", file=name, line=numbers.start
                    )
                elif other not in files:
                    files.append(other)
            elif _is_package(line, name, numbers.start, report):
                yield line


def logical_lines(text: str) -> Iterator[tuple[range, str]]:
    """Each line without its comment and hashes, and the numbers of the lines that it spans."""
    pending, first = "", 1
    for number, line in enumerate([*text.splitlines(), ""], 1):
        pending += COMMENT.sub("", line).rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        if pending:
            yield range(first, number + 1), _HASHES.sub("", pending).strip()
        pending, first = "", number + 1


def _is_package(line: str, file: str, number: int, report: Report) -> bool:
    from packaging.requirements import InvalidRequirement, Requirement

    if line.startswith(_INDEX_OPTIONS):
        why, hint = "an index named here is not used", "Set it in pip.conf or uv.toml."
        report.warning("dependency-skipped", why, file=file, line=number, hint=hint)
        return False
    try:
        name = Requirement(line).name
    except InvalidRequirement:
        why, hint = f"{line!r} is not a requirement", "Write one on each line, as in httpx>=0.28."
        report.error("dependency-invalid", why, file=file, line=number, hint=hint)
        return False
    if name in sys.stdlib_module_names:
        why = f"{name} is part of Python, so no package of that name is used"
        report.warning("dependency-skipped", why, file=file, line=number, hint="Remove the line.")
        return False
    return True

"""What XiaoQing and MaiBot plugins share: a source archive, and loosely declared packages."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from hmapdev.base.text import decode_loosely
from hmapdev.build.builder import Output
from hmapdev.build.known_imports import KNOWN_IMPORTS
from hmapdev.build.python import PythonBuilder
from hmapdev.build.targets import SOURCE, Targets
from hmapdev.bundle.entries import Entry
from hmapdev.project.fields import UNKNOWN_KEY
from hmapdev.project.imports import top_modules
from hmapdev.project.packages import package_name
from hmapdev.project.problems import Report

REQUIREMENTS = "requirements.txt"

_COMMENT = re.compile(r"(^|\s)#.*")
_HASHES = re.compile(r"\s--hash[= ]\s*\S+")
_INCLUDE = re.compile(r"(?:-r|--requirement[= ])\s*(.+)")
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "--trusted-host", "-f", "--find-links")


class ChatBuilder(PythonBuilder):
    targets = (*PythonBuilder.targets, SOURCE)
    framework_manifest: ClassVar[str]
    outline_format: ClassVar[int]
    """Of the outline. Raise it, here and in the adapter, when an old one would be misread."""

    def outline_entry(self, outline: Mapping[str, object]) -> Entry:
        """What the builder has learnt of the plugin, for its adapter to read at each start."""
        content = json.dumps({"format": self.outline_format, **outline}, ensure_ascii=False)
        return Entry(f".hmap/{self.project.kind}.json", content.encode())

    def outputs(self, targets: Targets) -> list[Output]:
        outputs = super().outputs(targets)
        # These are harmless here, but a source archive is for the framework that refuses them.
        for problem in self.report.warnings if targets.source else ():
            if (problem.code, problem.file) == (UNKNOWN_KEY, self.framework_manifest):
                why, place = "must be mended for a source archive", problem.field
                self.report.error(
                    "manifest-field", why, file=problem.file, field=place, hint=problem.hint
                )
        return outputs

    def missing_hint(self, module: str) -> str:
        if module in top_modules(self.project.files):
            return f"The plugin's folder is a package, so write: from . import {module}"
        if module == "src":
            return "That is the bot's own code, which a plugin in its own process cannot import."
        return f"Add the package that has it to {REQUIREMENTS}."

    def framework_requirements(self) -> Iterable[str]:
        """The packages that the framework's own manifest names, and those its adapter needs."""
        return ()

    def requirements(self) -> Sequence[str]:
        declared = [
            *super().requirements(),
            *_read_requirements(self.project.root, self.report),
            *self.framework_requirements(),
        ]
        return [*declared, *self._well_known(declared)]

    def _well_known(self, declared: Iterable[str]) -> Iterator[str]:
        """Packages for the imports that the plugin cannot run without, and has not declared."""
        packages, provided = set(map(package_name, declared)), set(self.provided_modules())
        for use in self.scan.imports:
            choices = KNOWN_IMPORTS.get(use.top, ())
            is_needed = use.required and use.reached and use.top not in provided
            if is_needed and choices and packages.isdisjoint(choices):
                packages.add(choices[0])
                why = f"no package is declared for {use.top}, so {choices[0]} is used"
                hint = f"Add the line `{choices[0]}` to {REQUIREMENTS}."
                self.report.warning(
                    "dependency-inferred", why, file=use.file, line=use.line, hint=hint
                )
                yield choices[0]


def _read_requirements(root: Path, report: Report) -> Iterator[str]:
    """What requirements.txt lists, with the files that it includes."""
    files = [REQUIREMENTS] if (root / REQUIREMENTS).is_file() else []
    for name in files:
        for number, line in _lines(root / name):
            if include := _INCLUDE.fullmatch(line):
                other = os.path.normpath(os.path.join(os.path.dirname(name), include[1]))
                if not (root / other).is_file():
                    report.error(
                        "dependency-invalid", f"{other} is missing", file=name, line=number
                    )
                elif other not in files:
                    files.append(other)
            elif _is_package(line, name, number, report):
                yield line


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    # Only comments can hold anything but ASCII, so their encoding does not matter.
    text, pending = decode_loosely(path.read_bytes()), ""
    for number, line in enumerate([*text.splitlines(), ""], 1):
        pending += _COMMENT.sub("", line).rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
        elif pending:
            yield number, _HASHES.sub("", pending).strip()
            pending = ""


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

"""Read and amend a go.mod.

`go mod edit` cannot do it: it refuses the stale lines that have to go, such as a `replace` with
`~` or a Windows path.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from hmapdev.base.text import decode_text
from hmapdev.base.versions import release_numbers

_WORD = re.compile(r'//.*|"(?:[^"\\]|\\.)*"|`[^`]*`|[()]|(?:(?!//)[^\s()])+')


class GoMod:
    """Lines keep their numbers, so that Go's errors point into the author's file."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")

    @classmethod
    def read(cls, path: Path) -> "GoMod":
        return cls(decode_text(path.read_bytes(), path.name))

    def __str__(self) -> str:
        return "\n".join([*self._lines, ""])

    def subjects(self, verb: str) -> list[str]:
        """The first word after `verb` in each such directive."""
        return [words[0] for _, words in self._directives(verb)]

    def requirements(self) -> dict[str, str]:
        """Each required module's version."""
        return {words[0]: words[-1] for _, words in self._directives("require")}

    @property
    def module(self) -> str:
        return next(iter(self.subjects("module")), "")

    @property
    def go(self) -> str:
        return next(iter(self.subjects("go")), "")

    def require_go(self, version: str) -> None:
        """Go refuses a module that names an older version than one that it depends on."""
        if release_numbers(version) > release_numbers(self.go):
            for index, _ in self._directives("go"):
                self._lines[index] = ""
            self._lines.append(f"go {version}")

    def drop(self, verb: str, module: str) -> None:
        for index, words in self._directives(verb):
            if words[0] == module:
                self._lines[index] = ""

    def replace(self, module: str, folder: str, version: str = "") -> None:
        """Take `module` from `folder`, whatever the file says of it.

        If nothing requires it yet, `version` is required, or else the lowest that its path allows.
        """
        self.drop("replace", module)
        if module not in self.subjects("require"):
            major = re.search(r"[./](v[0-9]+)$", module)
            lowest = f"{major[1] if major else 'v0'}.0.0"
            self._lines.append(f"require {quote(module)} {version or lowest}")
        self._lines.append(f"replace {quote(module)} => {quote(folder)}")

    def _directives(self, verb: str) -> Iterator[tuple[int, list[str]]]:
        """Each one's line, and its words after the verb."""
        block: list[str] = []
        for index, line in enumerate(self._lines):
            words = [word for word in _WORD.findall(line) if not word.startswith("//")]
            match [*block, *words]:
                case [opened, "("]:
                    block = [opened]
                case [*_, ")"]:
                    block = []
                case [first, *rest] if first == verb and rest:
                    yield index, [word.strip('"`') for word in rest]


def quote(text: str) -> str:
    """A string literal, for go.mod or for Go."""
    return json.dumps(text, ensure_ascii=False)

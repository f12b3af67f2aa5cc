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
        return [subject for _, subject in self._directives(verb)]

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

    def replace(self, module: str, folder: str) -> None:
        """Take `module` from `folder`, whatever the file says of it."""
        for index, subject in self._directives("replace"):
            if subject == module:
                self._lines[index] = ""
        if module not in self.subjects("require"):
            major = re.search(r"[./](v[0-9]+)$", module)
            self._lines.append(f"require {quote(module)} {major[1] if major else 'v0'}.0.0")
        self._lines.append(f"replace {quote(module)} => {quote(folder)}")

    def _directives(self, verb: str) -> Iterator[tuple[int, str]]:
        block: list[str] = []
        for index, line in enumerate(self._lines):
            words = [word for word in _WORD.findall(line) if not word.startswith("//")]
            match [*block, *words]:
                case [opened, "("]:
                    block = [opened]
                case [*_, ")"]:
                    block = []
                case [first, subject, *_] if first == verb:
                    yield index, subject.strip('"`')


def quote(text: str) -> str:
    """A string literal, for go.mod or for Go."""
    return json.dumps(text, ensure_ascii=False)

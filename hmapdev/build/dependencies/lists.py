"""The places where an author lists packages, and how to edit each without disturbing it."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from hmapdev.base import json_edits
from hmapdev.build.dependencies.requirements import COMMENT, REQUIREMENTS, Listed, logical_lines
from hmapdev.project.manifest import PLG_JSON


class DependencyList(Protocol):
    """Works on the text of a file, which is empty if the file does not exist."""

    file: str
    is_the_hosts: bool = False
    """Whether the framework's own host installs from it."""

    def entries(self, text: str) -> list[str]:
        """Each as a requirement, or as nothing if it is not about a package."""

    def read(self, text: str, folder: Path, extras: Sequence[str]) -> Iterable[str]:
        """What is required by the package in `folder`, with those extras of its own."""
        return filter(None, self.entries(text))

    def can_hold(self, requirement: str) -> bool:
        """Other tools read the file too, and most take no relative path after a name."""
        return not Listed.parse(requirement).is_relative

    def with_entry(self, text: str, requirement: str, index: int | None) -> str:
        """In place of the entry at `index`, or else at the end."""

    def without_entry(self, text: str, index: int) -> str: ...


class JsonList(DependencyList):
    """`"dependencies"` in a JSON file. A subclass may give its items another form."""

    file = PLG_JSON
    key = "dependencies"

    def can_hold(self, requirement: str) -> bool:
        return True

    def to_item(self, requirement: str) -> object:
        return requirement

    def to_requirement(self, item: object) -> str:
        return item.strip() if isinstance(item, str) else ""

    def entries(self, text: str) -> list[str]:
        document = {key.lower(): value for key, value in json.loads(text or "{}").items()}
        items = document.get(self.key)
        return list(map(self.to_requirement, items)) if isinstance(items, list) else []

    def with_entry(self, text: str, requirement: str, index: int | None) -> str:
        return json_edits.with_item(text or "{}\n", self.key, self.to_item(requirement), index)

    def without_entry(self, text: str, index: int) -> str:
        return json_edits.without_item(text, self.key, index)


class RequirementsFile(DependencyList):
    file = REQUIREMENTS

    def entries(self, text: str) -> list[str]:
        return ["" if line.startswith("-") else line for _, line in logical_lines(text)]

    def with_entry(self, text: str, requirement: str, index: int | None) -> str:
        if index is None:
            newline = "\r\n" if "\r\n" in text else "\n"
            is_unfinished = text and not text.endswith("\n")
            return (text + newline if is_unfinished else text) + requirement + newline
        before, old, after = _split(text, index)
        # Its comment and its line end stay, with the spaces before them.
        ending = old[-1].removeprefix(COMMENT.sub("", old[-1]).rstrip())
        return before + requirement + ending + after

    def without_entry(self, text: str, index: int) -> str:
        before, _, after = _split(text, index)
        return before + after


def _split(text: str, index: int) -> tuple[str, list[str], str]:
    """The text before an entry, its own lines, and the text after it."""
    lines, numbers = text.splitlines(keepends=True), list(logical_lines(text))[index][0]
    first, last = numbers.start - 1, numbers.stop - 1
    return "".join(lines[:first]), lines[first:last], "".join(lines[last:])

"""The lists in pyproject.toml. An edit keeps the file's layout and comments."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from hmapdev.build.dependencies.lists import DependencyList
from hmapdev.build.dependencies.poetry import as_requirement, poetry_packages, poetry_requirements
from hmapdev.build.dependencies.pyproject import PYPROJECT, parse_pyproject, standard_requirements
from hmapdev.build.dependencies.requirements import Listed


def pyproject_lists(text: str) -> list[DependencyList]:
    """The one that a file with this text uses, if any."""
    document = parse_pyproject(text)
    if document.uses_poetry:
        return [PoetryTable()]
    return [ProjectTable()] if document.name or document.project.dependencies else []


class ProjectTable(DependencyList):
    file = PYPROJECT

    def entries(self, text: str) -> list[str]:
        return parse_pyproject(text).project.dependencies or []

    def read(self, text: str, folder: Path, extras: Sequence[str]) -> Iterable[str]:
        return standard_requirements(parse_pyproject(text), folder, extras)

    def with_entry(self, text: str, requirement: str, index: int | None) -> str:
        def edit(document: Any) -> None:
            if index is None:
                document["project"].setdefault("dependencies", []).append(requirement)
            else:
                document["project"]["dependencies"][index] = requirement

        return edited(text, edit)

    def without_entry(self, text: str, index: int) -> str:
        return edited(text, lambda document: document["project"]["dependencies"].pop(index))


class PoetryTable(DependencyList):
    file = PYPROJECT

    def entries(self, text: str) -> list[str]:
        packages = poetry_packages(parse_pyproject(text)).items()
        return [as_requirement(name, each[0]) if each else "" for name, each in packages]

    def read(self, text: str, folder: Path, extras: Sequence[str]) -> Iterable[str]:
        return poetry_requirements(parse_pyproject(text), extras)

    def can_hold(self, requirement: str) -> bool:
        entry = Listed.parse(requirement)
        return not entry.address and not entry.marker

    def with_entry(self, text: str, requirement: str, index: int | None) -> str:
        import tomlkit

        entry, table = Listed.parse(requirement), tomlkit.inline_table()
        name, version = entry.name if index is None else _key(text, index), entry.versions or "*"
        table.update(version=version, extras=list(entry.extras))
        change = {name: table if entry.extras else version}
        return edited(text, lambda document: _poetry_table(document).update(change))

    def without_entry(self, text: str, index: int) -> str:
        return edited(text, lambda document: _poetry_table(document).pop(_key(text, index)))


def _key(text: str, index: int) -> str:
    return list(poetry_packages(parse_pyproject(text)))[index]


def _poetry_table(document: Any) -> Any:
    return document["tool"]["poetry"]["dependencies"]


def edited(text: str, edit: Callable[[Any], object]) -> str:
    import tomlkit

    document = tomlkit.parse(text.replace("\r\n", "\n"))
    edit(document)
    return document.as_string().replace("\n", "\r\n" if "\r\n" in text else "\n")

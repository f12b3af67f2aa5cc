"""What pyproject.toml says of packages: the standard's list, Poetry's, and uv's additions."""

import os
from collections.abc import Iterator, Mapping, Sequence
from glob import glob
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.base.text import decode_text
from hmapdev.build.dependencies.requirements import Listed
from hmapdev.project.dates import Dates
from hmapdev.project.packages import package_name

PYPROJECT = "pyproject.toml"

# How PDM and Hatch write the project's own folder.
_OWN_FOLDER = ("file:///${PROJECT_ROOT}", "{root:uri}")


class Source(msgspec.Struct):
    """Where a package comes from, in the keys that uv and Poetry share."""

    path: str = ""
    url: str = ""
    git: str = ""
    rev: str = ""
    tag: str = ""
    branch: str = ""
    subdirectory: str = ""

    def applied_to(self, entry: Listed, folder: str = "") -> Listed:
        if self.path:
            return entry.at(os.path.join(folder, self.path))
        address, reference = self.url, self.rev or self.tag or self.branch
        if self.git:
            address = self.git if "://" in self.git else f"ssh://{self.git.replace(':', '/', 1)}"
            address = f"git+{address.removeprefix('git+')}" + (reference and f"@{reference}")
        part = self.subdirectory and f"#subdirectory={self.subdirectory}"
        return entry._replace(versions=f"@ {address}{part}") if address else entry


class _UvSource(Source):
    workspace: bool = False
    index: str = ""
    marker: str = ""


class PoetryPackage(Source):
    version: str = "*"
    extras: tuple[str, ...] = ()
    markers: str = ""
    python: str = ""
    platform: str = ""
    optional: bool = False
    source: str = ""


class _Poetry(msgspec.Struct):
    name: str = ""
    dependencies: dict[str, str | PoetryPackage | list[PoetryPackage]] | None = None
    extras: dict[str, list[str]] = {}


class _Workspace(msgspec.Struct):
    members: list[str] = []
    exclude: list[str] = []


class _Index(msgspec.Struct):
    name: str = ""
    explicit: bool = False


class _Uv(msgspec.Struct, rename="kebab"):
    sources: dict[str, _UvSource | list[_UvSource]] = {}
    workspace: _Workspace | None = None
    index: list[_Index] = []
    exclude_newer: Any = ""
    exclude_newer_package: dict[str, Any] = {}


class _Tools(msgspec.Struct):
    uv: _Uv = msgspec.field(default_factory=_Uv)
    poetry: _Poetry = msgspec.field(default_factory=_Poetry)


class _Project(msgspec.Struct, rename="kebab"):
    name: str = ""
    requires_python: str = ""
    dependencies: list[str] | None = None
    optional_dependencies: dict[str, list[str]] = {}


class Pyproject(msgspec.Struct):
    project: _Project = msgspec.field(default_factory=_Project)
    tool: _Tools = msgspec.field(default_factory=_Tools)

    @property
    def name(self) -> str:
        return self.project.name or self.tool.poetry.name

    @property
    def uses_poetry(self) -> bool:
        return not self.project.dependencies and self.tool.poetry.dependencies is not None


def parse_pyproject(text: str, file: object = PYPROJECT) -> Pyproject:
    if not text:
        return Pyproject()
    import tomllib

    try:
        return msgspec.convert(tomllib.loads(text), Pyproject)
    except tomllib.TOMLDecodeError as error:
        raise HmapError(f"not valid TOML: {error}", file=file) from None
    except msgspec.ValidationError as error:
        raise HmapError(str(error), file=file) from None


def read_pyproject(folder: Path) -> Pyproject:
    path = folder / PYPROJECT
    return parse_pyproject(decode_text(path.read_bytes(), path) if path.is_file() else "", path)


def standard_requirements(
    document: Pyproject, folder: Path, extras: Sequence[str]
) -> Iterator[str]:
    """Those of `[project]`, each from the place that a tool's table gives it."""
    project = document.project
    groups = {package_name(key): texts for key, texts in project.optional_dependencies.items()}
    asked = [f"{project.name}[{extra}]" for extra in extras if package_name(extra) in groups]
    for text in _unfolded([*(project.dependencies or ()), *asked], project.name, groups):
        for spelling in _OWN_FOLDER:
            text = text.replace(spelling, ".")
        yield from _with_source(text, document, folder)


def _unfolded(texts: Sequence[str], name: str, groups: Mapping[str, list[str]]) -> Iterator[str]:
    """A package may ask for extras of its own, and an index has a stranger's under its name."""
    for text in texts:
        entry = Listed.parse(text)
        own = [extra for extra in map(package_name, entry.extras) if extra in groups]
        if not own or package_name(entry.name) != package_name(name):
            yield text
            continue
        for extra in own:
            for each in _unfolded(groups[extra], name, {**groups, extra: []}):
                yield str(with_markers(Listed.parse(each), [entry.marker.strip(" ;")]))


def _with_source(text: str, document: Pyproject, folder: Path) -> Iterator[str]:
    """Without its source, a private package's name would be asked of the public index."""
    entry, name = Listed.parse(text), package_name(text)
    top, workspace = _workspace_of(document, folder)
    member = _member(name, top, workspace) if workspace.workspace else None
    for place, table in ((folder, document.tool.uv), (top, workspace)):
        given = {package_name(key): value for key, value in table.sources.items()}.get(name)
        for source in given if isinstance(given, list) else [given] if given else []:
            if any(index.explicit and index.name == source.index for index in table.index):
                raise own_index(name)
            if source.workspace:
                source.path = str(member or _no_member(name))
            if source.path:
                source = msgspec.structs.replace(
                    source, path=os.path.relpath(place / source.path, folder)
                )
            yield str(with_markers(source.applied_to(entry), [source.marker]))
        if given:
            return
    if member and member != folder and not entry.address:
        yield str(entry.at(os.path.relpath(member, folder)))
        return
    poetry = document.tool.poetry.dependencies or {}
    more = {package_name(key): value for key, value in poetry.items()}.get(name)
    yield str(more.applied_to(entry)) if isinstance(more, PoetryPackage) else text


def own_index(name: str) -> HmapError:
    return HmapError(
        f"{name} is to come from an index of its own, and hmapdev asks every index alike",
        file=PYPROJECT,
        hint="Give the address of its wheel, or make that an extra index for all packages.",
    )


def with_markers(entry: Listed, markers: Sequence[str]) -> Listed:
    parts = [each for each in (entry.marker.strip(" ;"), *markers) if each]
    joined = " and ".join(f"({each})" if len(parts) > 1 else each for each in parts)
    return entry._replace(marker=joined and f" ; {joined}")


def _workspace_of(document: Pyproject, folder: Path) -> tuple[Path, _Uv]:
    """The top of uv's workspace that `folder` belongs to, and its table."""
    if document.tool.uv.workspace is None and document.name:
        for top in folder.parents:
            table = read_pyproject(top).tool.uv
            if folder in _members(top, table):
                return top, table
    return folder, document.tool.uv


def _members(top: Path, table: _Uv) -> list[Path]:
    def matching(patterns: Sequence[str]) -> set[Path]:
        return {(top / name).resolve() for each in patterns for name in glob(each, root_dir=top)}

    workspace = table.workspace or _Workspace()
    return sorted(matching(workspace.members) - matching(workspace.exclude))


def _member(name: str, top: Path, table: _Uv) -> Path | None:
    folders = (top, *_members(top, table))
    return next((each for each in folders if package_name(read_pyproject(each).name) == name), None)


def workspace_top(folder: Path) -> Path:
    """That of the workspace which `folder` belongs to, or else `folder`."""
    return _workspace_of(read_pyproject(folder), folder)[0]


def _no_member(name: str) -> NoReturn:
    hint = "Check out the whole repository, and see `members` in [tool.uv.workspace]."
    raise HmapError(f"no member of the workspace is named {name}", file=PYPROJECT, hint=hint)


def dates_in(folder: Path) -> Dates:
    """uv's `exclude-newer`, which a workspace sets for all its members."""
    document = read_pyproject(folder)
    tables = (_workspace_of(document, folder)[1], document.tool.uv)
    dates = (Dates(each.exclude_newer, each.exclude_newer_package) for each in tables)
    return Dates().overridden_by(*dates)

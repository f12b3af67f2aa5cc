"""Tell, for each import, whether it is of the standard library, the project or a package."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from hmapdev.base.pythons import minor_of
from hmapdev.project.ignore import HMAPIGNORE
from hmapdev.project.problems import Report
from hmapdev.project.stdlib import span_of_module
from hmapdev.project.syntax import Parsed, Statement


class Import(NamedTuple):
    """An import of something that is not the project's."""

    module: str
    names: tuple[str, ...]
    """What follows `from module import`."""
    file: str
    line: int
    required: bool
    """False when a `try`, or a test of the host, guards it."""
    reached: bool
    """Whether the entry file leads to `file` through imports that are required."""
    possible: bool = True
    """Whether it leads there at all."""
    tried: bool = False
    """Whether every host attempts it, and the code goes on if that fails."""

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]


def how_to_keep(name: str) -> str:
    if name.startswith("build/"):
        return "Rename the folder: build/ holds the unpacked plugin, and never ships."
    return f"Add the line `!{name}` to {HMAPIGNORE}, after one for each ignored folder above it."


class _Found(NamedTuple):
    """What a module's path, without a suffix, is in the project."""

    runs: tuple[str, ...] = ()
    exists: bool = False
    dropped: str = ""


_ABSENT = _Found()


class ModuleGraph:
    def __init__(
        self,
        root: Path,
        files: Collection[str],
        packages: Collection[str],
        python: str | None,
        report: Report,
    ) -> None:
        self._python = python
        self.standard: list[Import] = []
        self._outside: list[tuple[Import, Statement]] = []
        self._search_path: list[str] = []
        self.guarded: list[str] = []
        """Own files that guarded imports lead to."""
        self.not_standard: set[str] = set()
        """Top-level modules that the project or a package has to provide."""
        self._root, self._files, self._report = root, files, report
        self._packages = [f"{package}." for package in packages if package]
        self._on_path = "" in packages
        self._found = {"": _Found(("__init__.py",), True)}
        self._listed: dict[str, set[str]] = {}
        self._folders = {name.rpartition("/")[0] for name in files if name.endswith((".py", ".so"))}
        for folder in list(self._folders):
            while folder := folder.rpartition("/")[0]:
                self._folders.add(folder)
        self._native = {name.partition(".")[0] for name in files if name.endswith(".so")}

    @property
    def outside(self) -> list[Import]:
        return [use for use, _ in self._outside]

    def follow(self, name: str, parsed: Parsed, *, reached: bool, possible: bool) -> list[str]:
        """Take in one file's imports, and return the own files that they are sure to run."""
        pending = []
        if self._extend_search_path(name, parsed.search_path):
            # A file that was read earlier may count on this one, but not on a stray script.
            pending = [each for each in self._outside if each[0].possible == possible]
            self._outside = [each for each in self._outside if each[0].possible != possible]
        for statement in parsed.imports:
            module, names, line, required, tried = msgspec.structs.astuple(statement)
            use = Import(module, names, name, line, required, reached, possible, tried)
            if self._is_standard(use.top):
                self.standard.append(use)
            else:
                self.not_standard.add(use.top)
                pending.append((use, statement))
        runs: list[str] = []
        for use, statement in pending:
            path = self._own_path(use.file, statement, use.top)
            if path is None:
                self._outside.append((use, statement))
            else:
                own = self._own_files(use.file, statement, path, use.reached and use.required)
                (runs if use.required else self.guarded).extend(own)
        return runs

    def _extend_search_path(self, name: str, added: Iterable[str]) -> bool:
        folders = (os.path.normpath(name + each) for each in added)
        inside = [each for each in folders if each.partition("/")[0] != ".."]
        self._search_path += ["" if each == "." else f"{each}/" for each in inside]
        return bool(inside)

    def _is_standard(self, top: str) -> bool:
        span = span_of_module(top)
        if not span:
            return False
        is_own = self._on_path and self._find(top).exists
        minor = minor_of(self._python) if self._python else sys.version_info.minor
        if not span[0] <= minor <= span[1]:
            is_removed = self._python and minor > span[1]
            return not is_own and not is_removed
        if is_own and f"{top}.py" in self._files:
            why, hint = "the standard library's module of this name is used", "Rename it."
            self._report.warning("import-shadowed", why, file=f"{top}.py", hint=hint)
        return True

    def _own_path(self, importer: str, statement: Statement, top: str) -> str | None:
        """The module's path in the project, or None if it is to be found elsewhere."""
        module = statement.module
        if not top:
            rest = module.lstrip(".")
            dots = len(module) - len(rest)
            most_dots = importer.count("/") + (1 if self._packages else 0)
            if dots > most_dots:
                return "/" + module
            parents = importer.split("/")[:-dots]
            return "/".join([*parents, *filter(None, rest.split("."))])
        for package in self._packages:
            if f"{module}.".startswith(package):
                return module[len(package) :].replace(".", "/")
        path = module.replace(".", "/")
        for folder in self._search_path:
            if self._has_code(folder + path, statement.names):
                return folder + path
        if not self._on_path or self._find(top) == _ABSENT:
            return None
        # A plain folder such as test/ yields to a package of its name, unless it has the module.
        wanted = (top, path, *(f"{path}/{member}" for member in statement.names))
        found = map(self._find, wanted)
        return path if any(each.exists or each.dropped.endswith(".py") for each in found) else None

    def _has_code(self, path: str, members: Iterable[str]) -> bool:
        """Whether it, or one of its `members`, is a file. A plain folder's name proves nothing."""
        paths = (path, *(f"{path}/{member}" for member in members))
        files = {*(f"{each}.py" for each in paths), *(f"{each}/__init__.py" for each in paths)}
        found = [self._find(each) for each in paths]
        return path in self._native or any(files & {*each.runs, each.dropped} for each in found)

    def _own_files(self, name: str, statement: Statement, path: str, vital: bool) -> Iterator[str]:
        found = self._find(path)
        members = [self._find(f"{path}/{member}".lstrip("/")) for member in statement.names]
        complain = partial(self._report.guess, is_error=vital, file=name, line=statement.line)
        for each in (found, *members):
            yield from each.runs
            if each.dropped:
                why = f"imports {each.dropped}, which is left out of the bundle"
                hint = how_to_keep(each.dropped)
                complain("import-ignored", why, subject=each.dropped, hint=hint)
        if vital and found == _ABSENT:
            why = f"the project has no module {statement.module}"
            hint = "Correct the name, or create the file."
            if path.startswith("/"):
                why = "this relative import reaches above the top package"
                hint = "Import it by its full name, without the dots."
            complain("import-missing", why, subject=statement.module, hint=hint)

    def _find(self, path: str) -> _Found:
        if path not in self._found:
            self._found[path] = _ABSENT if path.startswith("/") else self._look_up(path)
        return self._found[path]

    def _look_up(self, path: str) -> _Found:
        parent = self._find(path.rpartition("/")[0])
        for candidate in (f"{path}/__init__.py", f"{path}.py"):
            if candidate in self._files:
                return _Found((*parent.runs, candidate), True, parent.dropped)
        if path in self._native:
            return _Found(parent.runs, True, parent.dropped)
        folder, _, base = path.rpartition("/")
        beside = self._on_disk(folder) if parent != _ABSENT else ()
        inside = self._on_disk(path) if base in beside else ()
        if "__init__.py" in inside:
            return _Found(dropped=f"{path}/__init__.py")
        if f"{base}.py" in beside:
            return _Found(dropped=f"{path}.py")
        if path in self._folders:
            return _Found(parent.runs, True, parent.dropped)
        has_code = inside and any((self._root / path).rglob("*.py"))
        return _Found(dropped=f"{path}/") if has_code else _ABSENT

    def _on_disk(self, folder: str) -> Collection[str]:
        """Names are compared here, since the disk may ignore their case where Python does not."""
        if folder not in self._listed:
            path = f"{self._root}/{folder}"
            self._listed[folder] = set(os.listdir(path) if os.path.isdir(path) else ())
        return self._listed[folder]

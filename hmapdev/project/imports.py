"""Follow the imports of a project's Python files, to learn what it needs from outside."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.pythons import NEWEST_MINOR, OLDEST_MINOR, minor_of
from hmapdev.project.files import File
from hmapdev.project.ignore import HMAPIGNORE, is_raw
from hmapdev.project.memo import remembering
from hmapdev.project.problems import Report
from hmapdev.project.stdlib import span_of_module
from hmapdev.project.syntax import Parsed, Statement, flaw_under, parse_file


class Import(NamedTuple):
    """An import of something that is neither the project's nor the standard library's."""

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

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]


class Limit(NamedTuple):
    """Something in the code that only Python 3.`first` to 3.`last` has."""

    what: str
    file: str
    line: int | None
    first: int
    last: int


class Scan(NamedTuple):
    imports: list[Import]
    minor: int
    """The oldest Python 3 that the code is seen to run on."""
    limits: Sequence[Limit] = ()


def scan_code(
    root: Path,
    files: Mapping[str, File],
    report: Report,
    *,
    entry: str,
    packages: Collection[str] = ("",),
    python: str | None = None,
    copied: Collection[str] = (),
) -> Scan:
    """Report bad syntax, and imports of own files that are missing or would not ship.

    `packages` are the names under which the project's folder can be imported, where "" means
    that it is on `sys.path`. `python` is the version that the code was written for.
    Files `copied` from published packages are read only if the project's own import them.
    """
    code = {
        name: file
        for name, file in files.items()
        if name.endswith(".py") and not is_raw(name) and not name.startswith("skill/")
    }
    parsed: dict[str, Parsed] = {}
    graph = _Graph(root, files, packages, python, report)
    with remembering(root, "parsed", Parsed) as memo:

        def follow(pending: list[str], *, reached: bool, possible: bool) -> None:
            while pending:
                name = pending.pop()
                if name in code and name not in parsed:
                    file = code[name]
                    parsed[name] = memo.get(
                        name, file.stamp, parse_file, file.path, memo.last(name)
                    )
                    pending += graph.follow(name, parsed[name], reached=reached, possible=possible)

        follow([entry], reached=True, possible=True)
        follow(graph.guarded, reached=False, possible=True)
        in_use = set(parsed)
        follow(
            [name for name in reversed(code) if name not in copied], reached=False, possible=False
        )
    _report_syntax(parsed, files, report, python)
    if entry not in files:
        if (root / entry).exists():
            report.error("entry", "the entry file is left out", file=entry, hint=_keep(entry))
        else:
            report.error("entry", "the entry file is missing", file=entry, hint="Create it.")
    limits = [limit for name in parsed for limit in _limits(name, parsed[name], python)]
    limits = [limit for limit in limits if limit.what.partition(".")[0] not in graph.not_standard]
    floor = max((limit.first for limit in limits), default=OLDEST_MINOR)
    # A file that nothing imports, such as an old script, does not rule out later Pythons.
    limits = [each for each in limits if each.last == NEWEST_MINOR or each.file in in_use]
    return Scan(graph.outside, floor, limits)


def _limits(name: str, parsed: Parsed, python: str | None) -> Iterator[Limit]:
    minor = minor_of(python) if parsed.error and python else parsed.minor
    if minor > OLDEST_MINOR:
        yield Limit("its syntax", name, None, minor, NEWEST_MINOR)
    for use in parsed.uses:
        yield Limit(use.name, name, use.line, use.first, use.last)


def _report_syntax(
    parsed: Mapping[str, Parsed], files: Mapping[str, File], report: Report, python: str | None
) -> None:
    running = sys.version_info.minor
    for name, file in parsed.items():
        if not file.error:
            continue
        if not python or minor_of(python) <= running:
            hint = f'If it needs a Python newer than 3.{running}, set "python" in plg.json.'
            report.error("syntax", file.error, file=name, line=file.line, hint=hint)
        elif flaw := flaw_under(minor_of(python), files[name].path):
            report.error("syntax", flaw[0], file=name, line=flaw[1])
        else:
            why = f"Python 3.{running} cannot read this code for {python}, so it is not checked"
            hint = f"Run hmapdev on {python} to have it checked."
            report.warning("syntax-unchecked", why, file=name, line=file.line, hint=hint)


def _keep(name: str) -> str:
    if name.startswith("build/"):
        return "Rename the folder: build/ holds the unpacked plugin, and never ships."
    return f"Add the line `!{name}` to {HMAPIGNORE}, after one for each ignored folder above it."


class _Found(NamedTuple):
    """What a module's path, without a suffix, is in the project."""

    runs: tuple[str, ...] = ()
    exists: bool = False
    dropped: str = ""


_ABSENT = _Found()


class _Graph:
    def __init__(
        self,
        root: Path,
        files: Collection[str],
        packages: Collection[str],
        python: str | None,
        report: Report,
    ) -> None:
        self._python = python
        self.outside: list[Import] = []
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

    def follow(self, name: str, parsed: Parsed, *, reached: bool, possible: bool) -> list[str]:
        """Take in one file's imports, and return the own files that they are sure to run."""
        runs: list[str] = []
        for statement in parsed.imports:
            module, names, required = statement.module, statement.names, statement.required
            top = module.partition(".")[0]
            if self._is_standard(top):
                continue
            self.not_standard.add(top)
            path = self._own_path(name, statement, top)
            if path is None:
                use = Import(module, names, name, statement.line, required, reached, possible)
                self.outside.append(use)
            else:
                own = self._own_files(name, statement, path, reached and required)
                (runs if required else self.guarded).extend(own)
        return runs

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
            parents = importer.split("/")[: len(rest) - len(module)]
            if len(module) - len(rest) > importer.count("/") + bool(self._packages):
                return "/" + module
            return "/".join([*parents, *filter(None, rest.split("."))])
        for package in self._packages:
            if f"{module}.".startswith(package):
                return module[len(package) :].replace(".", "/")
        if not self._on_path or self._find(top) == _ABSENT:
            return None
        path = module.replace(".", "/")
        # A plain folder such as test/ yields to a package of its name, unless it has the module.
        wanted = (top, path, *(f"{path}/{member}" for member in statement.names))
        found = map(self._find, wanted)
        return path if any(each.exists or each.dropped.endswith(".py") for each in found) else None

    def _own_files(self, name: str, statement: Statement, path: str, vital: bool) -> Iterator[str]:
        found = self._find(path)
        members = [self._find(f"{path}/{member}".lstrip("/")) for member in statement.names]
        complain = self._report.error if vital else self._report.warning
        for each in (found, *members):
            yield from each.runs
            if each.dropped:
                why = f"imports {each.dropped}, which is left out of the bundle"
                hint = _keep(each.dropped)
                complain("import-ignored", why, file=name, line=statement.line, hint=hint)
        if vital and found == _ABSENT:
            why = f"the project has no module {statement.module}"
            hint = "Correct the name, or create the file."
            if path.startswith("/"):
                why = "this relative import reaches above the top package"
                hint = "Import it by its full name, without the dots."
            complain("import-missing", why, file=name, line=statement.line, hint=hint)

    def _find(self, path: str) -> _Found:
        if path not in self._found:
            self._found[path] = _ABSENT if path.startswith("/") else self._look_up(path)
        return self._found[path]

    def _look_up(self, path: str) -> _Found:
        parent = self._find(path.rpartition("/")[0])
        candidates = (f"{path}/__init__.py", f"{path}.py")
        for candidate in candidates:
            if candidate in self._files:
                return _Found((*parent.runs, candidate), True, parent.dropped)
        if path in self._native:
            return _Found(parent.runs, True, parent.dropped)
        folder, _, base = path.rpartition("/")
        beside = self._on_disk(folder) if parent != _ABSENT else ()
        inside = self._on_disk(path) if base in beside else ()
        if "__init__.py" in inside or f"{base}.py" in beside:
            return _Found(dropped=candidates["__init__.py" not in inside])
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


def report_missing(
    scan: Scan,
    provided: Collection[str],
    report: Report,
    hint: Callable[[str], str],
    *,
    sure: bool = True,
) -> None:
    """Report, once each, the required top-level modules that are not `provided`.

    Unless `sure` that nothing else can provide them, these are only warnings.
    """
    seen = set(provided)
    for use in scan.imports:
        if use.required and use.top not in seen:
            seen.add(use.top)
            complain = report.error if use.reached and sure else report.warning
            why = f"nothing provides the module {use.top}"
            complain("import-missing", why, file=use.file, line=use.line, hint=hint(use.top))


def top_modules(names: Iterable[str]) -> frozenset[str]:
    """What can be imported from a folder on `sys.path` that holds files of these names."""
    code = (name for name in names if name.endswith((".py", ".pyc", ".so")))
    return frozenset(name.partition("/")[0].partition(".")[0] for name in code)

"""Let a project's tests import its modules and its locked packages, as the plugin does."""

import builtins
import site
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from hmapdev.build.builder import Options
from hmapdev.build.python import PythonBuilder
from hmapdev.build.workspace import importables
from hmapdev.families.registry import open_builder
from hmapdev.project.imports import top_modules
from hmapdev.project.problems import Report
from hmapdev.project.stdlib import span_of_module

# The harness runs in the tests' process, and must keep the versions that came with hmapdev.
_HARNESS = ("hmapdev.workbench.bench", "hmapdev.workbench.model", "hmapdev.bot.assembly")


class ProjectImports:
    """One pytest run may cover several projects, so each can be entered and left."""

    def __init__(self, builder: PythonBuilder) -> None:
        root = builder.project.root
        vendored, sdk = importables(builder, sys.version_info.minor)
        self._root = str(root)
        self._library = vendored.folder if vendored else ""
        self._locked = vendored.modules if vendored else set()
        self._is_open = any(each.has_hook for each in vendored.distributions) if vendored else False
        self._sdk_folders = [str(sdk[name].parent) for name in builder.sdk_packages if name in sdk]
        self._packages = {name: sdk[name] for name, _ in builder.sdk_aliases if name in sdk}
        self._packages |= {name: root for name in builder.own_packages if name}
        mounted = {name.partition(".")[0] for name in self._packages}
        self._own = set(top_modules(builder.project.files)) | mounted
        self._is_on_path = "" in builder.own_packages
        self._available = self._locked | (self._own if self._is_on_path else mounted)
        self._available.update(builder.provided_modules())
        self._available.add("_pytest")  # A module whose assertions pytest rewrites imports it.
        self._shipped = {file.path for file in builder.project.files.values()}
        self._set_aside: dict[str, ModuleType] = {}
        self._outer_import: Callable[..., ModuleType] = builtins.__import__
        self._added_folders: list[str] = []

    def enter(self) -> None:
        if self._locked:
            for name in _HARNESS:
                import_module(name)
        self._swap_modules()
        before = list(sys.path)
        # As in a bundle, the standard library comes first.
        place = next(
            (n for n, each in enumerate(before) if each.endswith("-packages")), len(before)
        )
        front = [self._root] if self._is_on_path else []
        sys.path[place:place] = filter(None, [*front, self._library])
        sys.path += [*self._sdk_folders, self._root]
        if self._library:
            site.addsitedir(self._library)
        self._added_folders = list(sys.path)
        for folder in before:
            self._added_folders.remove(folder)
        for name, package_folder in self._packages.items():
            _mount(name, [str(package_folder)])
        self._outer_import, builtins.__import__ = builtins.__import__, self._import

    def leave(self) -> None:
        builtins.__import__ = self._outer_import
        for folder in self._added_folders:
            if folder in sys.path:
                sys.path.remove(folder)
        self._swap_modules()

    def _swap_modules(self) -> None:
        """Exchange the project's copies of the modules that it brings for the process's own."""
        names = {name for name in (*self._locked, *self._own) if not span_of_module(name)}
        current = [name for name in sys.modules if name.partition(".")[0] in names]
        taken = {name: sys.modules.pop(name) for name in current}
        sys.modules.update(self._set_aside)
        self._set_aside = taken

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Tests may use whatever is installed, but code that ships sees only what ships."""
        __tracebackhide__ = True
        top = name.partition(".")[0]
        is_foreign = not (level or top in self._available or span_of_module(top) or self._is_open)
        if is_foreign and globals and self._ships(str(globals.get("__file__"))):
            why = f"No module named {top!r} in the bundle: `hmapdev add` its package"
            raise ModuleNotFoundError(why, name=top)
        return self._outer_import(name, globals, locals, fromlist, level)

    def _ships(self, file: str) -> bool:
        return file in self._shipped or bool(self._library and file.startswith(self._library))


def _mount(name: str, folders: list[str]) -> None:
    if name not in sys.modules:
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = folders
        sys.modules[name] = module_from_spec(spec)
        parent, _, last = name.rpartition(".")
        if parent:
            _mount(parent, [])
            setattr(sys.modules[parent], last, sys.modules[name])


def imports_of(root: Path, warn: Callable[[str], None]) -> ProjectImports | None:
    """None for a plugin that is not in Python. Raises `HmapError`."""
    report = Report()
    builder = open_builder(root, Options(), report)
    if not isinstance(builder, PythonBuilder):
        return None
    imports = ProjectImports(builder)
    for problem in report.warnings:
        if problem.code == "python-version":
            warn(str(problem))
    return imports

"""Build a Python bundle. Chat frameworks subclass this with their own layout and adapter."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from hmapdev.base.errors import HmapError
from hmapdev.base.locations import shipped
from hmapdev.base.platforms import Platform, host_platform
from hmapdev.base.pythons import ALL_MINORS, minor_of
from hmapdev.build.builder import Builder, Output
from hmapdev.build.dependencies.declared import Declared
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.host_needs import host_needs
from hmapdev.build.dependencies.inference import KNOWN_IMPORTS, packages_of
from hmapdev.build.dependencies.layout import lay_out
from hmapdev.build.dependencies.lists import DependencyList, JsonList
from hmapdev.build.dependencies.lock import LOCK, Interpreter, Lock, Wanted, read_lock
from hmapdev.build.dependencies.locking import current_lock, unsaved_lock
from hmapdev.build.dependencies.poetry import supported_minors
from hmapdev.build.dependencies.pyproject import PYPROJECT, dates_in, read_pyproject
from hmapdev.build.dependencies.sets import Layout, Vendored
from hmapdev.build.dependencies.vendor import vendor
from hmapdev.build.standalone.interpreters import interpreter_entries
from hmapdev.build.standalone.locking import with_interpreter
from hmapdev.build.standalone.needs import remaining_needs, report_left_out
from hmapdev.build.targets import Targets
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.launcher import Launch, launcher_entries, package_entries
from hmapdev.bundle.manifest import BINARY, MANIFEST
from hmapdev.project.dates import Dates
from hmapdev.project.imports import Scan, report_missing, report_optional, scan_code, top_modules
from hmapdev.project.packages import package_name


def how_to_declare(module: str) -> str:
    package = KNOWN_IMPORTS.get(module, ["PACKAGE"])[0]
    return f"Run `hmapdev add {package}`."


class PythonBuilder(Builder):
    module: ClassVar[str] = "homeagent.main"
    """What the launcher runs."""
    sdk_packages: ClassVar[Sequence[str]] = ("homeagent",)
    entry_file = "plugin.py"
    own_packages: Sequence[str] = ("",)
    """The names under which the author's folder can be imported; "" puts it on `sys.path`."""
    sdk_aliases: ClassVar[Sequence[tuple[str, str]]] = ()
    """Packages that the adapter offers under another name: that name, and its folder in the SDK."""
    lists: ClassVar[Sequence[DependencyList]] = (JsonList(),)
    """The family's own places for packages, besides the usual ones of Python projects."""
    development_tools: ClassVar[Collection[str]] = ()
    """What its authors list in those only for their own environment."""

    def missing_hint(self, module: str) -> str:
        return how_to_declare(module)

    def framework_requirements(self) -> Iterable[str]:
        """The packages that its adapter needs."""
        return ()

    def follow_edit(self, lock: Lock, added: Sequence[str], removed: Sequence[str]) -> None:
        """For a framework whose manifest names some packages a second time."""

    def inferred(self, covered: Collection[str]) -> tuple[Collection[str], Collection[str]]:
        """The packages that it needs without saying so, and those that it would use if there."""
        return (), ()

    def provided_modules(self) -> Iterable[str]:
        """Top-level modules that can be imported without a dependency."""
        return self.sdk_packages

    def manifest_extras(self) -> Mapping[str, object]:
        """More keys for plugin.json."""
        return {}

    def generated_entries(self) -> Sequence[Entry]:
        return ()

    def own_files(self) -> Iterable[str]:
        # At the root, these are left over from some earlier build or unpacking.
        taken = () if self.code_root else (MANIFEST, BINARY, ".hmap")
        return [name for name in self.project.files if name.partition("/")[0] not in taken]

    def entry_files(self) -> Sequence[str]:
        return [self.entry_file]

    @cached_property
    def scan(self) -> Scan:
        return scan_code(
            self.project.root,
            self.project.files,
            self.report,
            entries=self.entry_files(),
            packages=self.own_packages,
            python=self.written_for(),
            copied=self.project.files.vendored,
        )

    @property
    def chosen_pythons(self) -> Sequence[str]:
        return sorted(set(self.options.pythons or self.project.manifest.pythons))

    @cached_property
    def supported(self) -> frozenset[int]:
        """The Pythons that pyproject.toml allows."""
        if not self.report.ignores("python-version", "requires-python", PYPROJECT):
            with suppress(HmapError):  # Reading its packages reports a broken file.
                return supported_minors(read_pyproject(self.project.root))
        return ALL_MINORS

    def written_for(self) -> str | None:
        """The Python whose grammar and library the code is judged by, if one is known."""
        return min(self.chosen_pythons, default=None)

    def saved_lock(self) -> Lock | None:
        """Raises `CheckError` if there is one that cannot be read."""
        with self.report.catching("lock-invalid", file=LOCK):
            return read_lock(self.project.root)
        self.report.stop_on_errors()
        return None

    def declared(self, edits: Mapping[str, str] = {}) -> Declared:
        """`edits` are unsaved texts, by the names of their files."""

        def used() -> dict[str, bool]:
            uses = [use for use in self.scan.imports if use.possible]
            vital = [use for use in uses if use.required and use.reached]
            found = {package_name(each): False for each in self.framework_requirements()}
            found |= {name: False for use in uses for name in packages_of(use)}
            return found | {name: True for use in vital for name in packages_of(use)}

        return Declared(
            self.project,
            self.lists,
            supplied=self.sdk_packages,
            tools=self.development_tools,
            used=used,
            edits=edits,
        )

    def wanted(self, old: Lock | None, edits: Mapping[str, str] = {}) -> Wanted:
        declared = self.declared(edits)
        listed = [*declared.requirements, *self.framework_requirements()]
        excluded = {
            *map(package_name, self.project.manifest.exclude_dependencies),
            *declared.omitted,
        }
        covered = {*map(package_name, listed), *declared.folders, *excluded}
        required, optional = self.inferred(covered)
        usual = max(sys.version_info[1], self.scan.minor)
        nearest = min(self.supported, key=lambda minor: abs(minor - usual), default=usual)
        default = old.wanted.python if old else [f"3.{nearest}"]
        dates = dates_in(self.project.root).overridden_by(self.options.dates or Dates())
        return Wanted(
            python=tuple(self.chosen_pythons or default),
            dependencies=tuple(sorted({each.strip() for each in (*listed, *required)})),
            optional=tuple(sorted(optional)),
            excluded=tuple(sorted(excluded)),
            constraints=tuple(sorted(declared.constraints)),
            folders=dict(sorted(declared.folders.items())),
            dates=dates if dates != Dates() else None,
        )

    def outputs(self, targets: Targets) -> list[Output]:
        part = self.sdk("python")
        sdk_files = list(self._sdk_entries(part.folder)) if part else []
        manifest = self.project.manifest.plugin_json(
            BINARY, sdk=part and part.version, **self.manifest_extras()
        )
        common = [
            Entry(MANIFEST, manifest),
            *self.own_entries(self.code_root),
            *self.generated_entries(),
            *sdk_files,
            *launcher_entries(),
        ]
        vendored, interpreter = self._vendor(targets.platforms)
        outputs: list[Output] = []
        for target, platforms in targets.groups.items():
            sets = {each: found for each, found in vendored.items() if each.platform in platforms}
            layout = self._layout(sets)
            needs = host_needs(
                self.scan, sets, layout.per_python, self.chosen_pythons, self.supported, self.report
            )
            launch = Launch(self.module, needs)
            carried: list[Entry] = []
            if interpreter:
                launch, carried = self._carrying(interpreter, platforms, launch)
            entries: Sequence[Entry] = [*common, *layout.entries, *carried, launch.record()]
            if outputs and outputs[-1].entries == entries:
                entries = outputs[-1].entries  # The pipeline checks a shared list once.
            only_on = () if layout.portable and not interpreter else platforms
            outputs.append(Output(target, entries, only_on, sdk_files, launch.script, launch.needs))
        return outputs

    @property
    def is_standalone(self) -> bool:
        chosen = self.options.standalone
        return self.project.manifest.standalone if chosen is None else chosen

    def _carrying(
        self, interpreter: Interpreter, platforms: Sequence[Platform], launch: Launch
    ) -> tuple[Launch, list[Entry]]:
        report_left_out(self.scan, self.report)
        needs = remaining_needs(launch.needs, interpreter, platforms, self.report)
        entries: list[Entry] = []
        with self.report.catching("dependency"):
            for platform in platforms:
                entries += interpreter_entries(interpreter, platform, self.options)
        return Launch(launch.module, needs, interpreter.python), entries

    def _layout(self, sets: Mapping[Environment, Vendored]) -> Layout:
        if not sets:
            return Layout([], portable=True, per_python=False)
        return lay_out(sets, self.project.root, self.report)

    def _vendor(
        self, platforms: Sequence[Platform]
    ) -> tuple[dict[Environment, Vendored], Interpreter | None]:
        """The packages, and the interpreter if the bundles are to carry one."""
        vendored: dict[Environment, Vendored] = {}
        interpreter = None
        with self.report.catching("dependency"):
            old = self.saved_lock()
            wanted = self.wanted(old)
            if platforms:
                lock = current_lock(self.project, old, wanted, platforms, self.options)
                if self.is_standalone:
                    lock = with_interpreter(lock, wanted, platforms, self.project, self.options)
                    interpreter = lock.interpreter
                if lock != old and not self.options.checking:
                    self.rewritten.append(self.project.root / LOCK)
            else:
                # A source archive has no packages, but its imports are checked against some.
                platforms = [host_platform()]
                lock = unsaved_lock(self.project, old, wanted, self.options)
            if lock and lock.has_packages:
                minors = map(minor_of, [interpreter.python] if interpreter else lock.wanted.python)
                environments = [Environment(p, minor) for minor in minors for p in platforms]
                vendored = vendor(lock, environments, self.project, self.options)
                if len(vendored) < len(environments):
                    return vendored, interpreter  # What the missing packages provide is unknown.
            self._check_imports(list(vendored.values()), lock.skipped if lock else {})
        return vendored, interpreter

    def report_missing(self, provided: Collection[str], *, sure: bool) -> None:
        report_missing(self.scan, provided, self.report, self.missing_hint, sure=sure)

    def _check_imports(self, sets: Sequence[Vendored], skipped: Mapping[str, str]) -> None:
        each = [found.modules for found in sets] or [set()]
        provided = {*self.provided_modules(), *set.intersection(*each)}
        may_be_hooked = any(d.has_hook for found in sets for d in found.distributions)
        self.report_missing(provided, sure=not may_be_hooked)
        # These are spoken of below, or were left out on purpose.
        absent = {*skipped, *map(package_name, self.project.manifest.exclude_dependencies)}
        known = (use.top for use in self.scan.imports if packages_of(use) & absent)
        own = top_modules(self.project.files)
        report_optional(self.scan, {*provided, *known, *own}, self.report, how_to_declare)
        for name, why in skipped.items():
            if not sets or any(name not in [d.name for d in s.distributions] for s in sets):
                self.report.warning(
                    "dependency-optional",
                    f"the optional package {name} is left out: it {why}",
                    hint=f'"exclude_dependencies": ["{name}"] in plg.json silences this.',
                )

    def _sdk_entries(self, sdk: Path) -> Iterator[Entry]:
        for package in self.sdk_packages:
            # An adapter is always hmapdev's own, since it reads the outline that we write.
            folder = sdk if package == "homeagent" else shipped("sdk_store")
            yield from package_entries(folder, package)

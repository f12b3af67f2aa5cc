"""Build a Python bundle. Chat frameworks subclass this with their own layout and adapter."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from hmapdev.base.errors import UsageError
from hmapdev.base.locations import shipped
from hmapdev.base.platforms import Platform, host_platform
from hmapdev.base.pythons import NEWEST_MINOR, spell
from hmapdev.build.builder import Builder, Output
from hmapdev.build.dependencies.lock import current_lock
from hmapdev.build.dependencies.vendor import Vendored, arrange, vendor
from hmapdev.build.targets import Targets
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.launcher import SCRIPTS_FOLDER, SDK_FOLDER, Launch
from hmapdev.bundle.manifest import BINARY, MANIFEST
from hmapdev.bundle.needs import HostNeeds
from hmapdev.project.imports import Scan, report_missing, scan_code

DECLARE_IT = 'Add the package that has it to "dependencies" in plg.json.'


class PythonBuilder(Builder):
    module: ClassVar[str] = "homeagent.main"
    """What the launcher runs."""
    sdk_packages: ClassVar[Sequence[str]] = ("homeagent",)
    entry_file = "plugin.py"
    own_packages: Sequence[str] = ("",)
    """The names under which the author's folder can be imported; "" puts it on `sys.path`."""

    def missing_hint(self, module: str) -> str:
        return DECLARE_IT

    def requirements(self) -> Sequence[str]:
        return self.project.manifest.dependencies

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

    @cached_property
    def scan(self) -> Scan:
        return scan_code(
            self.project.root,
            self.project.files,
            self.report,
            entry=self.entry_file,
            packages=self.own_packages,
            python=min(self.options.pythons or self.project.manifest.pythons, default=None),
        )

    def outputs(self, targets: Targets) -> list[Output]:
        if self.options.replaces:
            raise UsageError("--replace is for Go modules, and this plugin is in Python")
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
            *_launcher_files(),
        ]
        floor = self.scan.minor
        outputs = []
        # Even a source archive has its imports checked against some platform's packages.
        vendored = self._vendor(targets.platforms or [host_platform()])
        for target, platforms in targets.groups.items():
            sets = {platform: vendored[platform] for platform in platforms if platform in vendored}
            libraries, portable = arrange(sets, self.report)
            python = spell(self._python_needed(sets.values(), floor))
            launch = Launch(self.module, HostNeeds(python=python))
            entries, launcher = [*common, *libraries, launch.record()], launch.script
            outputs.append(
                Output(
                    target,
                    entries,
                    () if portable else platforms,
                    sdk_files,
                    launcher,
                    launch.needs,
                )
            )
        return outputs

    def _vendor(self, platforms: Sequence[Platform]) -> dict[Platform, Vendored]:
        vendored: dict[Platform, Vendored] = {}
        with self.report.catching("dependency"):
            lock = current_lock(self.project, self.requirements(), self.options)
            if lock and lock.packages:
                vendored = vendor(lock, platforms, self.project, self.options)
                if len(vendored) < len(platforms):
                    return vendored  # What the missing packages provide is unknown.
            each = [found.modules for found in vendored.values()] or [set()]
            provided = {*self.provided_modules(), *set.intersection(*each)}
            report_missing(self.scan, provided, self.report, self.missing_hint)
        return vendored

    def _sdk_entries(self, folder: Path) -> Iterator[Entry]:
        for package in self.sdk_packages:
            if not (folder / package).is_dir():
                self.report.error("sdk", f"the SDK in {folder} has no {package}")
            for top, _, names in os.walk(folder / package):
                inside = SDK_FOLDER + top.removeprefix(str(folder))
                for name in names:
                    if "__pycache__" not in inside and not name.startswith("."):
                        yield Entry(f"{inside}/{name}", f"{top}/{name}")

    def _python_needed(self, sets: Iterable[Vendored], floor: int) -> set[int]:
        usable, chosen = set(range(floor, NEWEST_MINOR + 1)), floor
        for found in sets:
            usable, chosen = usable & set(found.minors), found.minor
        if usable and usable == set(range(min(usable), NEWEST_MINOR + 1)):
            return usable
        if chosen < floor:
            why = f"the code needs Python 3.{floor}, but the dependencies are for 3.{chosen}"
            self.report.error("python-version", why, hint=f'Set "python": "3.{floor}" in plg.json.')
        return {chosen}


def _launcher_files() -> list[Entry]:
    """Always hmapdev's own, whatever the SDK: they read the record that this builder writes."""
    store = shipped("sdk_store")
    modules = sorted(f"launching/{path.name}" for path in store.glob("launching/*.py"))
    return [
        *(Entry(f"{SDK_FOLDER}/{name}", store / name) for name in ("launch.py", *modules)),
        Entry(f"{SCRIPTS_FOLDER}/python", store / "launching/python", executable=True),
        Entry(f"{SCRIPTS_FOLDER}/python3", store / "launching/python", executable=True),
    ]

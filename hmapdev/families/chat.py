"""What XiaoQing and MaiBot plugins share: a source archive, and loosely declared packages."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import ClassVar

from hmapdev.build.builder import Output
from hmapdev.build.dependencies.inference import known_name, packages_for, report_inferred
from hmapdev.build.dependencies.lists import DependencyList, JsonList, RequirementsFile
from hmapdev.build.python import PythonBuilder
from hmapdev.build.targets import SOURCE, Targets, split
from hmapdev.bundle.entries import Entry
from hmapdev.project.fields import UNKNOWN_KEY
from hmapdev.project.imports import Import, top_modules
from hmapdev.project.memo import T, remembering


class ChatBuilder(PythonBuilder):
    targets = (*PythonBuilder.targets, SOURCE)
    lists: ClassVar[Sequence[DependencyList]] = (RequirementsFile(), JsonList())
    framework_manifest: ClassVar[str]
    outline_format: ClassVar[int]
    """Of the outline. Raise it, here and in the adapter, when an old one would be misread."""
    host_modules: ClassVar[Collection[str]] = ()
    """What the framework's own host always has, as keys of `KNOWN_IMPORTS`."""
    framework_packages: ClassVar[Collection[str]] = ()
    """What the framework's own SDK depends on, so that no plugin need declare it."""
    host_python: ClassVar[str | None] = None
    """The Python of that host, by which a source archive's code is judged."""

    def outline_entry(self, outline: Mapping[str, object]) -> Entry:
        """What the builder has learnt of the plugin, for its adapter to read at each start."""
        content = json.dumps({"format": self.outline_format, **outline}, ensure_ascii=False)
        return Entry(f".hmap/{self.project.kind}.json", content.encode())

    def facts_by_file(self, kind: type[T], read: Callable[[str], T]) -> dict[str, T]:
        """What `read` finds in each Python file. It is remembered until the file changes."""
        files = {name: file for name, file in self.project.files.items() if name.endswith(".py")}
        with remembering(self.project.root, f"{self.project.kind} facts", kind) as memo:
            return {name: memo.get(name, f.stamp, read, f.path) for name, f in files.items()}

    def outputs(self, targets: Targets) -> list[Output]:
        outputs = super().outputs(targets)
        if targets.source:
            self._refuse_unknown_keys()
        return outputs

    def _refuse_unknown_keys(self) -> None:
        """They are harmless here, but a source archive is for the framework that refuses them."""
        for problem in self.report.warnings:
            if (problem.code, problem.file) == (UNKNOWN_KEY, self.framework_manifest):
                why, place = "must be mended for a source archive", problem.field
                self.report.error(
                    "manifest-field", why, file=problem.file, field=place, hint=problem.hint
                )

    def missing_hint(self, module: str) -> str:
        if module in top_modules(self.project.files):
            return f"The plugin's folder is a package, so write: from . import {module}"
        if module == "src":
            return "That is the bot's own code, which a plugin in its own process cannot import."
        return super().missing_hint(module)

    def written_for(self) -> str | None:
        targets = set(split(self.options.targets or self.project.manifest.targets))
        return super().written_for() or (self.host_python if targets == {SOURCE} else None)

    def inferred(self, covered: Collection[str]) -> tuple[Collection[str], Collection[str]]:
        provided = set(self.provided_modules())
        uses = [use for use in self.scan.imports if use.possible and use.top not in provided]
        required = packages_for((use for use in uses if use.required and use.reached), covered)
        for package, use in required.items():
            if package not in self.framework_packages:
                report_inferred(package, use, self.report)
        # On its own host such an import succeeds, so the plugin's fallback may never have run.
        expected = [use for use in uses if known_name(use) in self.host_modules]
        expected += [use for use in uses if self._is_listed_as_optional(use)]
        return required, packages_for(expected, {*covered, *required})

    def _is_listed_as_optional(self, use: Import) -> bool:
        return use.file == self.framework_manifest and not use.required

    def report_missing(self, provided: Collection[str], *, sure: bool) -> None:
        super().report_missing(provided, sure=sure)
        for use in filter(self._is_listed_as_optional, self.scan.imports):
            if use.top not in provided and not known_name(use):
                why = f"the optional module {use.top} is left out, since its package is not known"
                hint = self.missing_hint(use.top)
                self.report.warning("dependency-optional", why, file=use.file, hint=hint)

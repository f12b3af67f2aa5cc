"""Build a XiaoQing plugin: its folder as it is under `plugins/`, and the adapter that runs it."""

import symtable
import sys
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path

from hmapdev.build.builder import Options, Output
from hmapdev.build.targets import Targets
from hmapdev.bundle.entries import Entry
from hmapdev.families.chat import ChatBuilder
from hmapdev.families.xiaoqing.model import FILE, Dependency
from hmapdev.families.xiaoqing.outline import outline
from hmapdev.families.xiaoqing.reader import fields, read_plugin
from hmapdev.project.imports import Import, Scan
from hmapdev.project.memo import remembering
from hmapdev.project.model import Project

ADAPTER = "homeagent_xiaoqing"

# The packages that the adapter needs, by a word in the plugin's code.
_NEEDS = {
    b"http_session": ("aiohttp",),
    b"bounded_http": ("aiohttp",),
    b"requests_request_bounded": ("requests", "urllib3>=2.2"),
    b"image_validation": ("pillow",),
}


class XiaoQingBuilder(ChatBuilder):
    module = f"{ADAPTER}.main"
    sdk_packages = ("homeagent", ADAPTER)
    sdk_aliases = (("core", f"{ADAPTER}/core"),)
    framework_manifest = FILE
    host_modules = ("aiohttp", "apscheduler", "pydantic", "websockets")
    outline_format = 1

    def __init__(self, project: Project, options: Options) -> None:
        super().__init__(project, options)
        self._plugin = read_plugin(project.root, self.report)
        self.entry_file = self._plugin.entry
        self.code_root = f"plugins/{self._plugin.name}"
        self.own_packages = (f"plugins.{self._plugin.name}",)

    def outputs(self, targets: Targets) -> list[Output]:
        self._check_framework_imports()
        return super().outputs(targets)

    def generated_entries(self) -> Sequence[Entry]:
        return [self.outline_entry(outline(self._plugin, self.report))]

    def provided_modules(self) -> Iterable[str]:
        return (*self.sdk_packages, "core", "plugins")

    def framework_requirements(self) -> Iterable[str]:
        code = {name: file for name, file in self.project.files.items() if name.endswith(".py")}
        with remembering(self.project.root, "needs", list[str]) as memo:
            needs = [memo.get(name, file.stamp, _needs, file.path) for name, file in code.items()]
        return {package for packages in needs for package in packages}

    @cached_property
    def scan(self) -> Scan:
        """The manifest's dependencies are import names, so they count as imports."""
        found = super().scan
        items = fields(self.report).each(self._plugin.dependencies, Dependency, "dependencies")
        listed = [Import(each.name, (), FILE, 0, each.required, True) for _, each in items]
        outside = [use for use in listed if use.top not in sys.stdlib_module_names]
        return found._replace(imports=[*found.imports, *outside])

    def _check_framework_imports(self) -> None:
        for use in self.scan.imports:
            if use.top == "plugins" and use.required:
                why = f"{use.module} is not this plugin, and each runs in its own process"
                self._unsupported(use, why, "Guard the import with `try`.")
        if part := self.sdk("python"):
            core = part.folder / ADAPTER / "core"
            for use in self.scan.imports:
                for name in _lacking(core, use) if use.top == "core" else ():
                    modules = ", ".join(sorted(path.stem for path in core.glob("[!_]*.py")))
                    self._unsupported(use, f"{name} is not supported", f"core has: {modules}.")

    def _unsupported(self, use: Import, why: str, hint: str) -> None:
        complain = self.report.error if use.required and use.reached else self.report.warning
        complain("unsupported", why, file=use.file, line=use.line, hint=hint)


def _needs(path: str) -> list[str]:
    source = Path(path).read_bytes()
    return [package for word, packages in _NEEDS.items() if word in source for package in packages]


def _lacking(core: Path, use: Import) -> list[str]:
    """The full names in an import that the adapter's `core` does not have."""
    if use.module == "core":
        known = {path.stem for path in core.glob("*.py")}
    elif (path := core / f"{use.module.removeprefix('core.')}.py").is_file():
        known = _names_in(path)
    else:
        return [use.module]
    return [f"{use.module}.{name}" for name in use.names if name not in (*known, "*")]


@cache
def _names_in(path: Path) -> set[str]:
    symbols = symtable.symtable(path.read_text("utf-8"), path.name, "exec").get_symbols()
    return {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}

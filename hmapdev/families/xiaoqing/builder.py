"""Build a XiaoQing plugin: its folder as it is under `plugins/`, and the adapter that runs it."""

import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from hmapdev.base.locations import shipped
from hmapdev.build.builder import Options, Output
from hmapdev.build.targets import Targets
from hmapdev.bundle.entries import Entry
from hmapdev.families.chat import ChatBuilder
from hmapdev.families.xiaoqing import code
from hmapdev.families.xiaoqing.facts import Facts, read_facts
from hmapdev.families.xiaoqing.model import FILE, Dependency
from hmapdev.families.xiaoqing.outline import outline
from hmapdev.families.xiaoqing.reader import fields, read_plugin
from hmapdev.project.imports import Import, Scan
from hmapdev.project.model import Project

ADAPTER = "homeagent_xiaoqing"

# What its requirements.txt brings, by import name.
_INSTALLED_WITH_XIAOQING = (
    *("aiohttp", "apscheduler", "pydantic", "websockets", "requests", "aiofiles", "paramiko"),
    *("bs4", "PIL", "yaml", "dateutil", "jieba"),
    *("numpy", "matplotlib", "astropy", "astroquery"),
)


class XiaoQingBuilder(ChatBuilder):
    module = f"{ADAPTER}.main"
    sdk_packages = ("homeagent", ADAPTER)
    sdk_aliases = (("core", f"{ADAPTER}/core"),)
    framework_manifest = FILE
    host_modules = _INSTALLED_WITH_XIAOQING
    outline_format = 2

    def __init__(self, project: Project, options: Options) -> None:
        super().__init__(project, options)
        self._plugin = read_plugin(project.root, self.report)
        self.entry_file = self._plugin.entry
        self.code_root = f"plugins/{self._plugin.name}"
        self.own_packages = (f"plugins.{self._plugin.name}",)

    def outputs(self, targets: Targets) -> list[Output]:
        self._check_code()
        return super().outputs(targets)

    def generated_entries(self) -> Sequence[Entry]:
        return [self.outline_entry(self._outline)]

    def provided_modules(self) -> Iterable[str]:
        return (*self.sdk_packages, "core", "plugins")

    def framework_requirements(self) -> Iterable[str]:
        return {package for facts in self._facts.values() for package in facts.packages}

    @cached_property
    def scan(self) -> Scan:
        """The manifest's dependencies are import names, so they count as imports."""
        found = super().scan
        items = fields(self.report).each(self._plugin.dependencies, Dependency, "dependencies")
        listed = [Import(each.name, (), FILE, 0, each.required, True) for _, each in items]
        outside = [use for use in listed if use.top not in sys.stdlib_module_names]
        return found._replace(imports=[*found.imports, *outside])

    @cached_property
    def _outline(self) -> dict[str, Any]:
        found = outline(self._plugin, self.report)
        if any(facts.updates_secrets for facts in self._facts.values()):
            found["capabilities"] = sorted({*found["capabilities"], "secret_admin"})
        return found

    @cached_property
    def _facts(self) -> dict[str, Facts]:
        return self.facts_by_file(Facts, read_facts)

    def _check_code(self) -> None:
        adapter, declared = shipped("sdk_store") / ADAPTER, self._outline["declaration"]
        code.check_imports(self.scan.imports, adapter, self.report)
        code.check_uses(self._facts, self._outline["capabilities"], self.report)
        if entry := self._facts.get(self.entry_file):
            calls = code.Calls(
                has_commands=bool(declared["commands"]),
                jobs=[job["function"] for job in declared["schedules"]],
                callbacks=[service["function"] for service in declared["services"]],
            )
            code.check_entry(self.entry_file, entry, calls, self.report)
            code.check_context(self.entry_file, self._facts, calls, adapter, self.report)

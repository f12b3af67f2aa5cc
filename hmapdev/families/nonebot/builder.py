"""Build a set of NoneBot plugins: the folder as it is, the real NoneBot, and the adapter."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from hmapdev.base.platforms import host_platform
from hmapdev.base.pythons import minor_of
from hmapdev.build.builder import Options, Output
from hmapdev.build.dependencies.environments import Environment
from hmapdev.build.dependencies.lock import Lock, Wanted
from hmapdev.build.dependencies.vendor import vendor
from hmapdev.build.python import PythonBuilder
from hmapdev.build.targets import Targets
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.launcher import LIBRARY
from hmapdev.families.chat import ChatBuilder
from hmapdev.families.nonebot.drift import remedied
from hmapdev.families.nonebot.reader import (
    FILE,
    ONEBOT,
    flattened,
    members,
    read_document,
    read_table,
)
from hmapdev.project.imports import top_modules
from hmapdev.project.model import Project
from hmapdev.project.packages import package_name

ADAPTER = "homeagent_nonebot"
_PUBLISHED = "plugins/site-packages"
# 2.2 is the first with `get_plugin_config`, and with pydantic 2.
FRAMEWORK = ("nonebot2>=2.2,<3", "nonebot-adapter-onebot>=2.4,<3")


class NoneBotBuilder(ChatBuilder):
    targets = (*PythonBuilder.targets,)
    module = f"{ADAPTER}.main"
    sdk_packages = ("homeagent", ADAPTER)
    framework_manifest = FILE
    lists = PythonBuilder.lists
    development_tools = ("nb-cli", "nonebug")
    outline_format = 1
    framework_packages = ("anyio", "loguru", "msgpack", "pydantic", "typing-extensions", "yarl")

    def __init__(self, project: Project, options: Options) -> None:
        super().__init__(project, options)
        # Not by the bundle's name, so that plugins' paths outlast a change of that.
        self.code_root = "plugins/nonebot"
        self._members = members(project.root, project.manifest.name, project.files, self.report)

    def outputs(self, targets: Targets) -> list[Output]:
        self._check_project()
        # Plugins write beside their own code, and a home keeps the usual packages read-only.
        tops = {each.module.partition(".")[0] for each in self._members if not each.file}
        own = tuple(f"{LIBRARY}/{top}{end}" for top in tops - {"nonebot"} for end in ("/", ".py"))

        def placed(entry: Entry) -> Entry:
            if not entry.name.startswith(own):
                return entry
            return entry._replace(name=_PUBLISHED + entry.name.removeprefix(LIBRARY))

        outputs = super().outputs(targets)
        return [each._replace(entries=list(map(placed, each.entries))) for each in outputs]

    def place_of(self, name: str) -> str:
        """The project's `data/` is the data folder, which these files are copied to."""
        return f"seed/{name}" if name.startswith("data/") else super().place_of(name)

    def own_entries(self, folder: str = "") -> list[Entry]:
        files = self.project.files
        return [Entry(self.place_of(n), files[n], files[n].executable) for n in self.own_files()]

    def generated_entries(self) -> Sequence[Entry]:
        outline = {"folder": self.code_root, "plugins": [each.module for each in self._members]}
        # A plugin that expects to be installed may ask `importlib.metadata` for its version.
        name, version = self.project.manifest.name, self.project.manifest.version
        record = f"{self.code_root}/{name.replace('-', '_')}.dist-info/METADATA"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        return [self.outline_entry(outline), Entry(record, metadata.encode())]

    def framework_requirements(self) -> Iterable[str]:
        return FRAMEWORK

    def wanted(self, old: Lock | None, edits: Mapping[str, str] = {}) -> Wanted:
        return remedied(super().wanted(old, edits), old, self.project, offline=self.options.offline)

    def follow_edit(self, lock: Lock, added: Sequence[str], removed: Sequence[str]) -> None:
        """A plugin's own repository has no list: its code loads what it needs by `require`."""
        from hmapdev.families.nonebot.listing import relist

        plugins = [name for name in added if name.startswith("nonebot-plugin-")]
        if (plugins or removed) and "nonebot" in read_document(self.project.root).get("tool", {}):
            relist(self.project.root, self._modules_of(plugins, lock) if plugins else {}, removed)

    def _modules_of(self, packages: Sequence[str], lock: Lock) -> dict[str, list[str]]:
        """A package's name does not always tell them."""
        here = Environment(host_platform(), minor_of(lock.wanted.python[0]))
        vendored = vendor(lock, [here], self.project, self.options)
        self.report.stop_on_errors()
        tops = {each.name: sorted(each.modules) for each in vendored[here].distributions}
        found = {}
        for name in packages:
            modules = tops.get(name, [name.replace("-", "_")])
            found[name] = [each for each in modules if package_name(each) == name] or modules
        return found

    def provided_modules(self) -> Iterable[str]:
        in_src = (name[4:] for name in self.project.files if name.startswith("src/"))
        return (*self.sdk_packages, *top_modules(in_src))

    def entry_files(self) -> Sequence[str]:
        return [member.file for member in self._members if member.file]

    def report_missing(self, provided: Collection[str], *, sure: bool) -> None:
        super().report_missing(provided, sure=sure)
        complain = self.report.guess if sure else self.report.warning
        for module, file in self._members:
            if not file and (top := module.partition(".")[0]) not in provided:
                near = [name for name in provided if name.lower() == top.lower()]
                hint = f"Write it as {near[0]}." if near else self.missing_hint(top)
                why = f"nothing provides the plugin {module}"
                complain("import-missing", why, file=FILE, field="tool.nonebot.plugins", hint=hint)

    def _check_project(self) -> None:
        report, hint = self.report, "Only OneBot v11 is served here."
        if not self._members:
            how = "Run `hmapdev add nonebot-plugin-NAME`, or list yours under [tool.nonebot]."
            report.error("entry", "the project has no plugins", file=FILE, hint=how)
        for adapter in flattened(read_table(self.project.root).adapters):
            if adapter.module_name != ONEBOT:
                why = f"the adapter {adapter.module_name} is not used"
                report.warning("adapter-unused", why, file=FILE, hint=hint)
        if "bot.py" in self.project.files:
            how = "List its plugins under [tool.nonebot], and add it to .hmapignore."
            report.warning("entry-unused", "is not run", file="bot.py", hint=how)

"""Build a MaiBot plugin: its folder as it is, the real SDK, and the adapter that hosts it."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from hmapdev.base.names import bundle_name
from hmapdev.base.versions import version_order
from hmapdev.build.builder import Options, Output
from hmapdev.build.dependencies.declared import Declared
from hmapdev.build.dependencies.inference import KNOWN_IMPORTS
from hmapdev.build.targets import Targets
from hmapdev.bundle.entries import Entry
from hmapdev.families.chat import ChatBuilder
from hmapdev.families.maibot import sdk
from hmapdev.families.maibot.code import CONFIG, GUIDES_CAPABILITY, check_code
from hmapdev.families.maibot.facts import Fact, read_facts
from hmapdev.families.maibot.hooks import HOOKS
from hmapdev.families.maibot.listing import check_listing
from hmapdev.families.maibot.model import FILE
from hmapdev.families.maibot.packages import ManifestPackages
from hmapdev.families.maibot.reader import read_plugin
from hmapdev.project.imports import Scan
from hmapdev.project.model import Project
from hmapdev.project.packages import package_name

ADAPTER = "homeagent_maibot"
# The runtime's own OneBot link serves this plugin's APIs.
NAPCAT_ADAPTER = "maibot-team.napcat-adapter"

_ITEM_HOOKS_SINCE = "1.2.0"
_HOST_PACKAGE = "src"
# What the adapter's host_modules.py has.
_HOST_NAMES = {
    "src.chat.message_receive.chat_manager": "chat_manager",
    "src.common.logger": "get_logger",
    "src.common.prompt_i18n": "load_prompt",
    "src.config.config": "global_config",
}


class MaiBotBuilder(ChatBuilder):
    module = f"{ADAPTER}.main"
    sdk_packages = ("homeagent", ADAPTER)
    framework_manifest = FILE
    lists = (ManifestPackages(), *ChatBuilder.lists)
    development_tools = ("maibot-plugin-sdk",)  # The manifest chooses the one that ships.
    outline_format = 1
    framework_packages = ("msgpack", "pydantic")
    host_python = "3.12"
    host_modules = (
        *("aiohttp", "babel", "certifi", "cryptography", "faiss", "fastapi", "google.genai"),
        *("httpx", "jieba", "json_repair", "jsonschema", "jwt", "maim_message", "mcp", "msgpack"),
        *("numpy", "openai", "packaging", "pandas", "PIL", "playwright", "pyarrow", "pydantic"),
        *("pypinyin", "rapidfuzz", "rich", "scipy", "sqlalchemy", "sqlmodel", "structlog"),
        *("tomlkit", "typing_extensions", "urllib3", "uvicorn", "watchfiles"),
    )

    def __init__(self, project: Project, options: Options) -> None:
        super().__init__(project, options)
        self._plugin = read_plugin(project.root, self.report)
        self.code_root = f"plugins/{project.manifest.name}"
        self._package = re.sub(r"\W", "_", f"_maibot_plugin_{self._plugin.id}")
        self._needs = {
            plugin_id: versions
            for plugin_id, versions in self._plugin.plugins.items()
            if plugin_id != NAPCAT_ADAPTER
        }
        self._facts = self.facts_by_file(list[Fact], read_facts)
        self.own_packages = (self._package, *self._folder_names())

    def _folder_names(self) -> list[str]:
        """MaiBot lets a plugin import its folder by name, unless a package has that name."""
        name = self.project.root.resolve().name
        packages = map(package_name, self._plugin.packages)
        is_taken = name in (_HOST_PACKAGE, *sys.stdlib_module_names, *KNOWN_IMPORTS)
        is_taken = is_taken or name.lower().replace("_", "-") in packages
        imports = (
            fact for facts in self._facts.values() for fact in facts if fact.kind == "imports"
        )
        return [name] if not is_taken and any(fact.text == name for fact in imports) else []

    def outputs(self, targets: Targets) -> list[Output]:
        check_code(self.project, self._facts, self._plugin.capabilities)
        if targets.platforms:
            self._check_host_imports()
        if targets.source:
            check_listing(self._plugin, self.project.files, self.report)
        return super().outputs(targets)

    def provided_modules(self) -> Iterable[str]:
        return (*super().provided_modules(), _HOST_PACKAGE)

    def _check_host_imports(self) -> None:
        served = {*_HOST_NAMES, *(f"{module}.{name}" for module, name in _HOST_NAMES.items())}
        for use in self.scan.imports:
            names = [f"{use.module}.{name}" for name in use.names] or [use.module]
            if use.top == _HOST_PACKAGE and (lacking := sorted(set(names) - served)):
                is_fatal = use.required and use.reached
                complain = partial(self.report.guess, subject=use.module, is_error=is_fatal)
                why = f"{lacking[0]} is MaiBot's own code, which a bundle does not have"
                hint = "Use ctx instead, or build only --target source."
                complain("import-missing", why, file=use.file, line=use.line, hint=hint)

    @cached_property
    def scan(self) -> Scan:
        found = super().scan
        return found._replace(minor=max(found.minor, 11))  # The adapter needs tomllib.

    def framework_requirements(self) -> Iterable[str]:
        return [sdk.allowed(self._plugin, self.report), "tomli-w"]

    def declared(self, edits: Mapping[str, str] = {}) -> Declared:
        declared = super().declared(edits)
        release = sdk.of_its_time(self._plugin, [f for each in self._facts.values() for f in each])
        declared.requirements = sdk.held_to(release, declared.requirements, self.report)
        return declared

    def manifest_extras(self) -> Mapping[str, object]:
        return {"requires": {bundle_name(key): spec for key, spec in self._needs.items()}}

    def generated_entries(self) -> Sequence[Entry]:
        plugin = self._plugin
        granted = [name for name in plugin.capabilities if "*" not in name]
        oldest_host = plugin.host.min_version if plugin.host else _ITEM_HOOKS_SINCE
        outline = {
            "id": plugin.id,
            "version": plugin.version,
            "title": plugin.title,
            "description": plugin.description,
            "author": plugin.author,
            "folder": self.code_root,
            "package": self._package,
            "aliases": self._folder_names(),
            "hooks": HOOKS,
            "needs": list(self._needs),
            "granted": ["send.*" if name == GUIDES_CAPABILITY else name for name in granted],
            "has_older_hooks": version_order(oldest_host) < version_order(_ITEM_HOOKS_SINCE),
        }
        return [self.outline_entry(outline)]

    def local_files(self) -> Mapping[str, Path]:
        path = self.project.root / CONFIG
        own = {f"{self.code_root}/{CONFIG}": path} if path.is_file() else {}
        return {**super().local_files(), **own}

"""Build a MaiBot plugin: its folder as it is, the real SDK, and the adapter that hosts it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from hmapdev.base.versions import version_order
from hmapdev.build.builder import Options, Output
from hmapdev.build.targets import Targets
from hmapdev.bundle.entries import Entry
from hmapdev.families.chat import ChatBuilder
from hmapdev.families.maibot.code import GUIDES_CAPABILITY, check_code
from hmapdev.families.maibot.hooks import HOOKS
from hmapdev.families.maibot.model import FILE
from hmapdev.families.maibot.reader import bundle_name, read_plugin
from hmapdev.project.imports import Scan
from hmapdev.project.model import Project

ADAPTER = "homeagent_maibot"
CONFIG = "config.toml"
# The first release with all that the adapter calls.
OLDEST_SDK = "2.4.0"


class MaiBotBuilder(ChatBuilder):
    module = f"{ADAPTER}.main"
    sdk_packages = ("homeagent", ADAPTER)
    framework_manifest = FILE
    outline_format = 1

    def __init__(self, project: Project, options: Options) -> None:
        super().__init__(project, options)
        self._plugin = read_plugin(project.root, self.report)
        self.code_root = f"plugins/{project.manifest.name}"
        self.own_packages = (
            f"_maibot_plugin_{self._plugin.id}".replace(".", "_").replace("-", "_"),
        )

    def outputs(self, targets: Targets) -> list[Output]:
        check_code(self.project, self._plugin.capabilities)
        return super().outputs(targets)

    @cached_property
    def scan(self) -> Scan:
        found = super().scan
        return found._replace(minor=max(found.minor, 11))  # The adapter needs tomllib.

    def framework_requirements(self) -> Iterable[str]:
        span, versions = self._plugin.sdk, f">={OLDEST_SDK},<3"
        if span and version_order(span.max_version) < version_order(OLDEST_SDK):
            why = f"ends before {OLDEST_SDK}, the oldest that hmapdev can host, so a newer is used"
            self.report.warning("sdk-range", why, file=FILE, field="sdk")
        elif span:
            versions = (
                f">={max(span.min_version, OLDEST_SDK, key=version_order)},<={span.max_version}"
            )
        return [f"maibot-plugin-sdk{versions}", "tomli-w", *self._plugin.packages]

    def manifest_extras(self) -> Mapping[str, object]:
        return {"requires": {bundle_name(key): spec for key, spec in self._plugin.plugins.items()}}

    def generated_entries(self) -> Sequence[Entry]:
        plugin = self._plugin
        granted = [name for name in plugin.capabilities if "*" not in name]
        outline = {
            "id": plugin.id,
            "version": plugin.version,
            "title": plugin.title,
            "description": plugin.description,
            "author": plugin.author,
            "folder": self.code_root,
            "package": self.own_packages[0],
            "hooks": HOOKS,
            "needs": list(plugin.plugins),
            "granted": ["send.*" if name == GUIDES_CAPABILITY else name for name in granted],
        }
        return [self.outline_entry(outline)]

    def local_files(self) -> Mapping[str, Path]:
        path = self.project.root / CONFIG
        own = {f"{self.code_root}/{CONFIG}": path} if path.is_file() else {}
        return {**super().local_files(), **own}

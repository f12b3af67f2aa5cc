"""Plugins written for MaiBot: a folder with its _manifest.json."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hmapdev.base.names import bundle_name
from hmapdev.families.family import Evidence, Family
from hmapdev.project.manifest import ProjectManifest, read_under
from hmapdev.project.privacy import PrivateFiles
from hmapdev.project.problems import Report

if TYPE_CHECKING:
    from hmapdev.build.builder import Builder, Options
    from hmapdev.project.model import Project
    from hmapdev.project.scaffold import Skeleton


class MaiBotFamily(Family):
    name = "maibot"
    language = "python"
    templates = ("maibot",)
    setting_files = ("_manifest.json", "requirements.txt", "config.toml")
    private_files = (
        PrivateFiles(
            r"config_back/.*|[^/]*config[^/]*(?i:bak|backup|\bold\b|copy|副本)[^/]*(?<!\.py)",
            "config-skipped",
            "it is a copy of someone's settings",
        ),
        PrivateFiles(
            r"(?:.*/)?(?![^/]*(?:example|sample|template|default|schema))[^/]*config[^/]*\.toml[^/]*",
            "config-skipped",
            "it may be someone's own settings",
            ships_if_committed=True,
            despite_git=True,
        ),
        PrivateFiles(
            r"data/.*(?<!\.py)|.*\.(?:db|sqlite3?)(?:-wal|-shm|-journal)?",
            "data-skipped",
            "it may be users' data",
            ships_if_committed=True,
        ),
    )

    def detect(self, root: Path, settings: Mapping[str, object]) -> Evidence:
        return Evidence.MANIFEST if (root / "_manifest.json").is_file() else Evidence.NONE

    def read(self, root: Path, report: Report) -> ProjectManifest:
        from hmapdev.families.maibot.reader import read_plugin

        plugin = read_plugin(root, report)
        defaults = {
            "name": bundle_name(plugin.id),
            "name_zh": plugin.title,
            "version": plugin.version,
            "description": plugin.description,
            "author": plugin.author,
            "license": plugin.license,
            "repository": plugin.repository,
        }
        return read_under(root, report, defaults)

    def builder(self, project: Project, options: Options) -> Builder:
        from hmapdev.families.maibot.builder import MaiBotBuilder

        return MaiBotBuilder(project, options)

    def skeleton(self, template: str, name: str, sdk: str | None) -> Skeleton:
        from hmapdev.project.scaffold import Skeleton, pin

        plugin_id = f"local.{name.replace('-', '_')}"
        context = {
            "sdk": pin(sdk, "python"),
            "id": plugin_id,
            "bundle": bundle_name(plugin_id),
            "git_ignored": ["/config.toml"],
        }
        folders = ["maibot", "pinned"] if sdk else ["maibot"]
        return Skeleton(folders, context, "hmapdev say . /hello")

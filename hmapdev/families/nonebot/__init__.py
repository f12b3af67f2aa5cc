"""NoneBot 2: a bot's project, or one plugin's repository."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hmapdev.families.family import Evidence, Family
from hmapdev.project.manifest import ProjectManifest, read_manifest
from hmapdev.project.privacy import PrivateFiles
from hmapdev.project.problems import Report

if TYPE_CHECKING:
    from hmapdev.build.builder import Builder, Options
    from hmapdev.project.model import Project
    from hmapdev.project.scaffold import Skeleton


class NoneBotFamily(Family):
    name = "nonebot"
    language = "python"
    templates = ("nonebot",)
    setting_files = ("pyproject.toml", "requirements.txt", ".env", ".env.dev", ".env.prod")
    private_files = (
        PrivateFiles(
            r"\.env(?:\.[^/]*)?", "config-skipped", "it has someone's settings", despite_git=True
        ),
        PrivateFiles(
            r"(?:data|cache|config)/.*(?<!\.py)|[^/]*\.(?:db|sqlite3?)(?:-wal|-shm|-journal)?",
            "data-skipped",
            "it may be users' data",
            ships_if_committed=True,
        ),
    )

    def detect(self, root: Path, settings: Mapping[str, object]) -> Evidence:
        is_native = settings and (root / "plugin.py").is_file()
        if is_native or settings.get("language", self.language) != self.language:
            return Evidence.NONE
        if not ((root / "pyproject.toml").is_file() or (root / "setup.py").is_file()):
            return Evidence.NONE
        from hmapdev.families.nonebot.reader import is_for_nonebot

        return Evidence.MANIFEST if is_for_nonebot(root) else Evidence.NONE

    def read(self, root: Path, report: Report) -> ProjectManifest:
        from hmapdev.families.nonebot.reader import manifest_defaults

        return read_manifest(root, report, manifest_defaults(root))

    def builder(self, project: Project, options: Options) -> Builder:
        from hmapdev.families.nonebot.builder import NoneBotBuilder

        return NoneBotBuilder(project, options)

    def skeleton(self, template: str, name: str, sdk: str | None) -> Skeleton:
        from hmapdev.project.scaffold import Skeleton, pin

        folders = ["nonebot", "pinned"] if sdk else ["nonebot"]
        context = {"sdk": pin(sdk, "python"), "git_ignored": ["/data/"]}
        return Skeleton(folders, context, "hmapdev say . /hello")

"""Plugins written for XiaoQing: a folder with its plugin.json."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hmapdev.base.errors import UsageError
from hmapdev.families.family import Evidence, Family
from hmapdev.project.manifest import PLG_JSON, ProjectManifest, read_object, read_under
from hmapdev.project.privacy import PrivateFiles
from hmapdev.project.problems import Report

if TYPE_CHECKING:
    from hmapdev.build.builder import Builder, Options
    from hmapdev.project.model import Project
    from hmapdev.project.scaffold import Skeleton


class XiaoQingFamily(Family):
    name = "xiaoqing"
    language = "python"
    templates = ("xiaoqing",)
    setting_files = ("plugin.json", "requirements.txt")
    # XiaoQing once kept users' data there.
    private_files = (PrivateFiles(r"data/.*(?<!\.py)", "data-skipped", "it may be users' data"),)

    def detect(self, root: Path, settings: Mapping[str, object]) -> Evidence:
        if not (root / "plugin.json").is_file():
            return Evidence.NONE
        # The kernel's manifest has the same name, and upstream's tool leaves one in a project.
        found = read_object(root, "plugin.json")
        runs_python = str(found.get("entry", "main.py")).endswith(".py")
        is_stray = "name" not in found and (root / PLG_JSON).is_file()
        return Evidence.MANIFEST if runs_python and not is_stray else Evidence.NONE

    def read(self, root: Path, report: Report) -> ProjectManifest:
        from hmapdev.families.xiaoqing.reader import read_plugin

        plugin = read_plugin(root, report)
        defaults = {
            "name": plugin.name,
            "version": plugin.version,
            "description": plugin.description or "",
            "author": plugin.author or "",
            "auto_start": plugin.enabled,
        }
        return read_under(root, report, defaults)

    def builder(self, project: Project, options: Options) -> Builder:
        from hmapdev.families.xiaoqing.builder import XiaoQingBuilder

        return XiaoQingBuilder(project, options)

    def skeleton(self, template: str, name: str, sdk: str | None) -> Skeleton:
        from hmapdev.families.xiaoqing.model import NAME_PATTERN, NAME_RULE
        from hmapdev.project.scaffold import Skeleton, pin

        if not re.match(NAME_PATTERN, name):
            raise UsageError(f"XiaoQing does not accept the name {name!r}", hint=NAME_RULE)
        folders = ["xiaoqing", "pinned"] if sdk else ["xiaoqing"]
        return Skeleton(folders, {"sdk": pin(sdk, "python")}, f"hmapdev say . /{name}")

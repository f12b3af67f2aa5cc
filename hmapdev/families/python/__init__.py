"""Plugins in Python, on the `homeagent` SDK."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hmapdev.families.family import Evidence, Family
from hmapdev.project.problems import Report

if TYPE_CHECKING:
    from hmapdev.build.audit import UnpackedBundle
    from hmapdev.build.builder import Builder, Options
    from hmapdev.build.dependencies.lists import DependencyList
    from hmapdev.project.model import Project
    from hmapdev.project.scaffold import Skeleton


class PythonFamily(Family):
    name = "python"
    language = "python"
    templates = ("basic", "qq")

    def detect(self, root: Path, settings: Mapping[str, object]) -> Evidence:
        if settings.get("language") == self.language:
            return Evidence.MANIFEST
        return Evidence.CODE if (root / "plugin.py").exists() else Evidence.NONE

    def builder(self, project: Project, options: Options) -> Builder:
        from hmapdev.build.python import PythonBuilder

        return PythonBuilder(project, options)

    def dependency_lists(self) -> Sequence[DependencyList]:
        from hmapdev.build.dependencies.lists import JsonList

        return [JsonList()]

    def skeleton(self, template: str, name: str, sdk: str | None) -> Skeleton:
        from hmapdev.project.scaffold import Skeleton, pin

        next_step = "hmapdev build" if template == "qq" else f"hmapdev call . {name}_hello"
        return Skeleton([template], {"sdk": pin(sdk, "python")}, next_step)

    def check_bundle(self, unpacked: UnpackedBundle, report: Report) -> None:
        from hmapdev.families.python.audit import check_code

        check_code(unpacked, report)

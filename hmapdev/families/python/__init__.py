"""Plugins in Python, on the `homeagent` SDK."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hmapdev.families.family import Family
from hmapdev.project.problems import Report

if TYPE_CHECKING:
    from hmapdev.build.audit import UnpackedBundle
    from hmapdev.build.builder import Builder, Options
    from hmapdev.project.model import Project
    from hmapdev.project.scaffold import Skeleton


class PythonFamily(Family):
    name = "python"
    language = "python"
    templates = ("basic", "chat", "qq")
    code_glob = "plugin.py"

    def builder(self, project: Project, options: Options) -> Builder:
        from hmapdev.build.python import PythonBuilder

        return PythonBuilder(project, options)

    def skeleton(self, template: str, name: str, sdk: str | None) -> Skeleton:
        from hmapdev.project.scaffold import Skeleton, pin

        steps = {"basic": f"call . {name}_hello", "chat": f"say . /{name}", "qq": "build"}
        folders = ["basic", "chat"] if template == "chat" else [template]
        return Skeleton(folders, {"sdk": pin(sdk, "python")}, f"hmapdev {steps[template]}")

    def check_bundle(self, unpacked: UnpackedBundle, report: Report) -> None:
        from hmapdev.families.python.audit import check_code

        check_code(unpacked, report)

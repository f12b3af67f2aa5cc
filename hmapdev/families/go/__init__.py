"""Plugins in Go."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hmapdev.families.family import Family

if TYPE_CHECKING:
    from hmapdev.build.builder import Builder, Options
    from hmapdev.project.model import Project
    from hmapdev.project.scaffold import Skeleton


class GoFamily(Family):
    name = "go"
    language = "go"
    templates = ("basic", "qq")
    code_glob = "*.go"

    def builder(self, project: Project, options: Options) -> Builder:
        from hmapdev.families.go.builder import GoBuilder

        return GoBuilder(project, options)

    def skeleton(self, template: str, name: str, sdk: str | None) -> Skeleton:
        from hmapdev.families.go.skeletons import go_skeleton

        return go_skeleton(template, name, sdk)

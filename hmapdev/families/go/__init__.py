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
        from hmapdev.families.go.compiler import find_go
        from hmapdev.families.go.gomod import quote
        from hmapdev.families.go.upstream import open_sdk
        from hmapdev.project.scaffold import Skeleton, pin
        from hmapdev.sdk import store

        find_go()
        used = open_sdk(store.resolve(pin(sdk, "go"), "go"))
        context = {
            "sdk": used.version,
            "sdk_module": used.module,
            "sdk_folder": quote(str(used.folder)),
            "go_version": used.go,
            "setup_steps": [("Install the SDK", f"hmapdev sdk install {used.folder.name}")],
        }
        if template == "qq":
            return Skeleton(["go/common", "qq-go"], context, "hmapdev build")
        return Skeleton(["go/common", "go/basic"], context, f"hmapdev call . {name}_hello")

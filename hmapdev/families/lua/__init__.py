"""Plugins in Lua."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hmapdev.families.family import Evidence, Family
from hmapdev.project.problems import Report

if TYPE_CHECKING:
    from hmapdev.build.audit import UnpackedBundle
    from hmapdev.build.builder import Builder, Options
    from hmapdev.project.model import Project
    from hmapdev.project.scaffold import Skeleton

_MAIN = "main.lua"


class LuaFamily(Family):
    name = "lua"
    language = "lua"
    templates = ("basic",)
    code_glob = _MAIN

    def detect(self, root: Path, settings: Mapping[str, object]) -> Evidence:
        is_named = settings.get("entry") == _MAIN
        return Evidence.MANIFEST if is_named else super().detect(root, settings)

    def builder(self, project: Project, options: Options) -> Builder:
        from hmapdev.families.lua.builder import LuaBuilder

        return LuaBuilder(project, options)

    def skeleton(self, template: str, name: str, sdk: str | None) -> Skeleton:
        from hmapdev.project.scaffold import Skeleton, pin
        from hmapdev.sdk import store

        used = store.resolve(pin(sdk, "lua"), "lua")
        context: dict[str, object] = {"sdk": used.version}
        if used.version not in store.built_in_pins():
            install = f"hmapdev sdk install {used.folder.name}"
            context["setup_steps"] = [("Install the SDK", install)]
        return Skeleton(["lua"], context, f"hmapdev call . {name}_hello")

    def check_bundle(self, unpacked: UnpackedBundle, report: Report) -> None:
        from hmapdev.families.lua.sources import check_sources, read_sources

        if unpacked.bundle.manifest.entry == _MAIN:
            check_sources(read_sources(unpacked.files, report), report)

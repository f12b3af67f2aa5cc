"""Every kind of plugin, and which one a folder or a template belongs to."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.families import go, lua, maibot, nonebot, python, xiaoqing
from hmapdev.families.family import Evidence, Family
from hmapdev.project.manifest import PLG_JSON, read_settings
from hmapdev.project.model import Project
from hmapdev.project.privacy import PrivateFiles
from hmapdev.project.problems import Report

if TYPE_CHECKING:
    from hmapdev.build.builder import Builder, Options

# The first that a manifest names is taken, so frameworks come before plain languages.
FAMILIES: tuple[Family, ...] = (
    maibot.MaiBotFamily(),
    xiaoqing.XiaoQingFamily(),
    nonebot.NoneBotFamily(),
    python.PythonFamily(),
    go.GoFamily(),
    lua.LuaFamily(),
)


def family_of(root: Path) -> Family:
    settings = read_settings(root)
    possible = []
    for family in FAMILIES:
        evidence = family.detect(root, settings)
        if evidence is Evidence.MANIFEST:
            return family
        if evidence is Evidence.CODE:
            possible.append(family)
    if not (root / PLG_JSON).is_file():
        raise _no_project(root)
    if len(possible) > 1:
        names = " or ".join(family.language for family in possible)
        raise HmapError(
            f"language: the files could be {names}",
            file=PLG_JSON,
            hint=f'Say which, as in "language": "{possible[0].language}".',
        )
    return possible[0] if possible else python.PythonFamily()


def _no_project(root: Path) -> HmapError:
    if (root / "plugin.json").is_file():
        hint = "Bundle it with `hmapdev pack`."
        return HmapError(f"{root} holds a built plugin, not a project", hint=hint)
    if (root / "__init__.py").is_file():
        hint = (
            "Name the folder above it that has pyproject.toml. If a NoneBot plugin has none, run\n"
            "`hmapdev init NAME --template nonebot`, and copy this folder into NAME/plugins."
        )
        return HmapError(f"{root} is a Python package, not a project", hint=hint)
    manifests = [family.setting_files[0] for family in FAMILIES if family.setting_files]
    return HmapError(
        f"{root} has no {' or '.join([PLG_JSON, *manifests])}",
        hint="Name a plugin's folder, or make one with `hmapdev init NAME`.",
    )


def family_with(template: str, language: str) -> Family:
    for family in FAMILIES:
        if family.language == language and template in family.templates:
            return family
    known = [f"{name} for {family.language}" for family in FAMILIES for name in family.templates]
    raise UsageError(
        f"there is no template {template} for {language}",
        hint=f"There are: {', '.join(sorted(known))}.",
    )


def private_files_in_bundle(has_file: Callable[[str], bool]) -> list[PrivateFiles]:
    """The rules of the family whose outline a built plugin has, moved to the author's folder."""
    return [
        rule._replace(pattern=f"plugins/[^/]+/(?:{rule.pattern})")
        for family in FAMILIES
        if has_file(f".hmap/{family.name}.json")
        for rule in family.private_files
    ]


def open_project(folder: Path, report: Report) -> Project:
    """Raises `HmapError` only if the manifest cannot be read at all."""
    return _open(folder, report)[1]


def open_builder(folder: Path, options: Options, report: Report) -> Builder:
    """The project in `folder`, ready for the functions of `build.pipeline`."""
    options.validate()
    family, project = _open(folder, report, options.checkout)
    if options.replaces and family.language != "go":
        language = family.language.title()
        raise UsageError(f"--replace is for Go modules, and this plugin is in {language}")
    return family.builder(project, options)


def project_root(folder: Path) -> Path:
    root = folder.resolve()
    if not root.is_dir():
        raise HmapError(f"{folder} {'is not a folder' if root.exists() else 'does not exist'}")
    return root


def _open(folder: Path, report: Report, checkout: Path | None = None) -> tuple[Family, Project]:
    root = project_root(folder)
    family = family_of(root)
    return family, Project(
        root, family.name, family.read(root, report), report, family.private_files, checkout
    )

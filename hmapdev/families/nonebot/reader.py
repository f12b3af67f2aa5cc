"""Read pyproject.toml as nb-cli does, and find the plugins that a folder stands for."""

import re
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.base.text import decode_text
from hmapdev.build.dependencies.pyproject import PYPROJECT, parse_pyproject
from hmapdev.project.problems import Report

FILE = PYPROJECT
ONEBOT = "nonebot.adapters.onebot.v11"

_SOURCE_FOLDERS = ("", "src/")
_PLUGIN_FILES = ("nonebot_plugin_*/__init__.py", "nonebot_plugin_*.py")


class Adapter(msgspec.Struct):
    module_name: str


class Table(msgspec.Struct):
    """`[tool.nonebot]`. nb-cli once wrote lists, and now has a list for each package."""

    plugins: list[str] | dict[str, list[str]] = []
    plugin_dirs: list[str] = []
    builtin_plugins: list[str] = []
    adapters: list[Adapter] | dict[str, list[Adapter]] = []


class Member(NamedTuple):
    module: str
    file: str = ""
    """Empty if a package brings it."""


def read_document(root: Path) -> dict[str, Any]:
    text = decode_text((root / FILE).read_bytes(), FILE) if (root / FILE).is_file() else ""
    parse_pyproject(text)  # It says what is wrong with the file.
    return tomllib.loads(text)


def read_table(root: Path) -> Table:
    try:
        return msgspec.convert(read_document(root).get("tool", {}).get("nonebot", {}), Table)
    except msgspec.ValidationError as error:
        raise HmapError(f"tool.nonebot: {error}", file=FILE) from None


def flattened(items: list[Any] | dict[str, list[Any]]) -> list[Any]:
    return [item for each in items.values() for item in each] if isinstance(items, dict) else items


def is_for_nonebot(root: Path) -> bool:
    document = read_document(root)
    needs = str(_about(document).get("dependencies")).lower()
    has_plugin = any(any(root.glob(f"{at}{p}")) for at in _SOURCE_FOLDERS for p in _PLUGIN_FILES)
    return "nonebot" in document.get("tool", {}) or "nonebot2" in needs or has_plugin


def manifest_defaults(root: Path) -> dict[str, object]:
    about = _about(read_document(root))
    # nb-cli takes any name for a bot, such as a Chinese one.
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", str(about.get("name") or root.name)).strip("-_")
    given = {key: about[key] for key in ("version", "description") if about.get(key)}
    # The usual limit is that of HomeAgent's kernel, which cannot run a set anyway.
    return {"name": name[:51] or "nonebot", "version": "0.0.0", "large": True, **given}


def _about(document: dict[str, Any]) -> dict[str, Any]:
    return {**document.get("tool", {}).get("poetry", {}), **document.get("project", {})}


def members(root: Path, name: str, files: Collection[str], report: Report) -> list[Member]:
    """In the order of loading. A plugin's repository need not list the plugin itself."""
    table = read_table(root)
    found = [Member(f"nonebot.plugins.{each}") for each in table.builtin_plugins]
    found += [Member(module, _file_of(module, files)) for module in flattened(table.plugins)]
    for folder in table.plugin_dirs:
        if PurePosixPath(folder).is_absolute() or ".." in PurePosixPath(folder).parts:
            why, field = f"{folder} is not inside the project", "tool.nonebot.plugin_dirs"
            report.error("manifest-field", why, file=FILE, field=field, hint="Move it in.")
        found += _modules_in(folder, files)
    # nb-cli can keep a bot's plugins in a folder of the bot's name, which is not itself one.
    own = _own_plugins("" if any(each.file for each in found) else name, files)
    own_folders = tuple(each.file.removesuffix("__init__.py") for each in own)
    others = [each for each in found if not each.file.startswith(own_folders)]
    return list(dict.fromkeys([*others, *own]))


def _own_plugins(name: str, files: Collection[str]) -> list[Member]:
    tops = [
        Member(each.module.removeprefix("src."), each.file)
        for folder in _SOURCE_FOLDERS
        for each in _modules_in(folder, files)
    ]
    named = [each for each in tops if each.module.lower() == name.lower().replace("-", "_")]
    prefixed = [each for each in tops if each.module.lower().startswith("nonebot_plugin_")]
    return prefixed or named


def _file_of(module: str, files: Collection[str]) -> str:
    path = module.replace(".", "/")
    choices = (f"{at}{path}{end}" for at in _SOURCE_FOLDERS for end in ("/__init__.py", ".py"))
    return next((name for name in choices if name in files), "")


def _modules_in(folder: str, files: Collection[str]) -> Iterator[Member]:
    parts = PurePosixPath(folder.replace("\\", "/")).parts
    prefix = re.escape("".join(f"{part}/" for part in parts))
    pattern = re.compile(rf"{prefix}([^/_.][^/.]*)(?:/__init__)?\.py")
    for found in filter(None, map(pattern.fullmatch, sorted(files))):
        yield Member(".".join([*parts, found[1]]), found[0])

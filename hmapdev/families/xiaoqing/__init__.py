"""A folder with XiaoQing's plugin.json, as a project."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from hmapdev.base.errors import UsageError
from hmapdev.families.xiaoqing.model import NAME_PATTERN, NAME_RULE
from hmapdev.families.xiaoqing.reader import read_plugin
from hmapdev.project import manifest
from hmapdev.project.problems import Report

if TYPE_CHECKING:
    from hmapdev.project.scaffold import Skeleton


def read_manifest(root: Path, report: Report) -> manifest.Manifest:
    plugin = read_plugin(root, report)
    defaults = {
        "name": plugin.name,
        "version": plugin.version,
        "description": plugin.description or "",
        "author": plugin.author or "",
        "auto_start": plugin.enabled,
    }
    return manifest.read_under(root, report, defaults)


def skeleton(name: str, sdk: str | None) -> "Skeleton":
    from hmapdev.project.scaffold import Skeleton, pin

    if not re.match(NAME_PATTERN, name):
        raise UsageError(f"XiaoQing does not accept the name {name!r}", hint=NAME_RULE)
    folders = ["xiaoqing", *(["pinned"] if sdk else [])]
    return Skeleton(folders, {"sdk": pin(sdk, "python")}, f"hmapdev say . /{name}")

"""A folder with MaiBot's _manifest.json, as a project."""

from pathlib import Path
from typing import TYPE_CHECKING

from hmapdev.families.maibot.reader import bundle_name, read_plugin
from hmapdev.project import manifest
from hmapdev.project.problems import Report

if TYPE_CHECKING:
    from hmapdev.project.scaffold import Skeleton


def read_manifest(root: Path, report: Report) -> manifest.Manifest:
    plugin = read_plugin(root, report)
    shared = ("version", "description", "author", "license", "repository")
    defaults = {key: getattr(plugin, key) for key in shared}
    defaults |= {"name": bundle_name(plugin.id), "name_zh": plugin.title}
    return manifest.read_under(root, report, defaults)


def skeleton(name: str, sdk: str | None) -> "Skeleton":
    from hmapdev.project.scaffold import Skeleton, pin

    plugin_id = f"local.{name.replace('-', '_')}"
    context = {"sdk": pin(sdk, "python"), "id": plugin_id, "bundle": bundle_name(plugin_id)}
    return Skeleton(["maibot", *(["pinned"] if sdk else [])], context, "hmapdev say . /hello")

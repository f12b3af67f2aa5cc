"""Which module does each job for each kind of plugin. A module is imported only when used."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from hmapdev.base.errors import HmapError
from hmapdev.project.manifest import MANIFEST, Manifest, read_object

# By family: `(root: Path, report: Report) -> Manifest`.
READERS = {
    "homeagent": "hmapdev.project.manifest:read_manifest",
    "xiaoqing": "hmapdev.families.xiaoqing:read_manifest",
    "maibot": "hmapdev.families.maibot:read_manifest",
}

# By kind: `(project: Project, report: Report) -> None`, for what the project's files alone show.
# A Python plugin's code is checked by its builder, which knows what its dependencies provide.
CHECKS = {"lua": "hmapdev.families.lua.project:check"}

# By "<template> <language>": `(name: str, sdk: str | None) -> Skeleton`.
TEMPLATES = {
    "basic python": "hmapdev.project.scaffold:basic_python",
    "basic go": "hmapdev.families.go.project:basic_skeleton",
    "basic lua": "hmapdev.families.lua.project:basic_skeleton",
    "qq python": "hmapdev.families.python.skeletons:skeleton",
    "qq go": "hmapdev.families.go.project:qq_skeleton",
    "xiaoqing python": "hmapdev.families.xiaoqing:skeleton",
    "maibot python": "hmapdev.families.maibot:skeleton",
}


def load(table: Mapping[str, str], key: str, subject: str) -> Any:
    """Import what `table` names for `key`."""
    if key not in table:
        raise HmapError(f"{subject} is not supported", hint=f"Supported: {', '.join(table)}.")
    module, _, attribute = table[key].partition(":")
    return getattr(import_module(module), attribute)


def family_of(root: Path) -> str:
    """The framework that a folder was written for: homeagent, xiaoqing or maibot."""
    if (root / "_manifest.json").is_file():
        return "maibot"
    has_manifest = (root / MANIFEST).is_file()
    if (root / "plugin.json").is_file():
        # Upstream's tool leaves the kernel's plugin.json in a project, with another kind of entry.
        found = read_object(root, "plugin.json")
        is_stray = has_manifest and "name" not in found
        if str(found.get("entry", "main.py")).endswith(".py") and not is_stray:
            return "xiaoqing"
        if not has_manifest:
            raise HmapError(
                f"{root} holds a built plugin, not a project",
                hint="Bundle it with `hmapdev pack`.",
            )
    if not has_manifest:
        raise HmapError(
            f"{root} has no {MANIFEST}, plugin.json or _manifest.json",
            hint="Name a plugin's folder, or make one with `hmapdev init NAME`.",
        )
    return "homeagent"


def language_of(root: Path, manifest: Manifest) -> str:
    if manifest.language:
        return manifest.language
    if manifest.entry == "main.lua":
        return "lua"
    signs = {"python": "plugin.py", "go": "*.go", "lua": "main.lua"}
    found = [language for language, pattern in signs.items() if any(root.glob(pattern))]
    if len(found) > 1:
        raise HmapError(
            f"{MANIFEST}: language: the files could be {' or '.join(found)}",
            hint=f'Say which, as in "language": "{found[0]}".',
        )
    return found[0] if found else "python"

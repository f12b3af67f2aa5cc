"""Keep the plugins of `[tool.nonebot]` in step with `add` and `remove`, as nb-cli does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hmapdev.base.files import write_atomic
from hmapdev.base.text import decode_as_saved, encode_like
from hmapdev.build.dependencies.toml_lists import edited
from hmapdev.families.nonebot.reader import FILE, flattened
from hmapdev.project.packages import package_name


def relist(root: Path, added: Mapping[str, Sequence[str]], removed: Sequence[str]) -> None:
    """`added` has the modules of each package."""

    def edit(document: Any) -> None:
        plugins = document["tool"]["nonebot"].setdefault("plugins", {})
        for package in removed:
            _unlist(plugins, package)
        for package, modules in added.items():
            new = [module for module in modules if module not in flattened(plugins)]
            if isinstance(plugins, list):
                plugins.extend(new)
            elif new:
                plugins[package] = [*plugins.get(package, ()), *new]

    path = (root / FILE).resolve()
    saved = path.read_bytes()
    content = encode_like(edited(decode_as_saved(saved, FILE), edit), saved)
    if content != saved:
        write_atomic(path, content, mode=path.stat().st_mode & 0o777)


def _unlist(plugins: Any, package: str) -> None:
    if isinstance(plugins, dict):
        for key in [key for key in plugins if package_name(key) == package]:
            del plugins[key]
    for listed in plugins.values() if isinstance(plugins, dict) else [plugins]:
        for module in [each for each in listed if package_name(each) == package]:
            listed.remove(module)

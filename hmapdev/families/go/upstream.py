"""Upstream's Go SDK: its module paths, and the wrapper that gives a plugin its `main`."""

import re
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.families.go.gomod import GoMod
from hmapdev.sdk import store

# The module has been renamed twice, and projects keep the path that they began with.
MODULE_PATH = re.compile(
    r"gitcode\.com/JianFeeeee/homeagent-sdk|github\.com/JianFeeeee/(?:home|hologram)agentsdk"
)

# Upstream's tool was once called plugindev.
_WRAPPER_FOLDERS = ("tools/hmapdev/templates", "tools/plugindev/templates")
_MAIN = "z_proc_gen.go"
_WRAPPER = {_MAIN: "proc_main.go.tmpl", "z_proc_shm_unix.go": "proc_shm_unix.go.tmpl"}
_WHAT_TO_INSTALL = (
    "For kernels 1.2 and 1.3, run `hmapdev sdk install v1.3.0`, and pin that version: "
    '"sdk" in plg.json, or --sdk for init.\n'
    "For a kernel from upstream's main branch, run `hmapdev sdk install main` (after "
    "`hmapdev sdk remove main`, if you have an older copy), then `hmapdev sdk use main`."
)


class GoSdk(NamedTuple):
    version: str
    folder: Path
    module: str
    go: str
    """The oldest Go that it compiles with."""
    wrapper: dict[str, Path]
    """The files that supply `main`, by the names that they take in a project."""


def open_sdk(part: store.Part) -> GoSdk:
    """Refuses an SDK whose plugins neither a released kernel nor main's could start."""
    wrapper = _find_wrapper(part.folder)
    source = wrapper[_MAIN].read_text("utf-8", "replace") if wrapper else ""
    if fault := _fault_of_wire(source):
        raise HmapError(f"SDK v{part.version} in {part.folder} {fault}", hint=_WHAT_TO_INSTALL)
    declared = GoMod.read(part.folder / "go.mod")
    return GoSdk(part.version, part.folder, declared.module, declared.go or "1.21", wrapper)


def _find_wrapper(root: Path) -> dict[str, Path]:
    for folder in _WRAPPER_FOLDERS:
        wrapper = {name: root / folder / source for name, source in _WRAPPER.items()}
        if all(path.is_file() for path in wrapper.values()):
            return wrapper
    return {}


def _fault_of_wire(source: str) -> str:
    """Main has changed its wire under one version number, so only the wrapper's constants tell."""
    protocol = _constant(source, "procProtocolVersion")
    is_released = protocol == 2 and _constant(source, "shmVersion") == 1
    if is_released or _constant(source, "arenaVersionWant") >= 3:
        return ""
    if protocol < 2 and not _constant(source, "shmOffFieldCount"):
        return "is from before protocol 2, so no supported kernel could start its plugins"
    return "speaks a wire that upstream's main branch has since left, and that was never released"


def _constant(source: str, name: str) -> int:
    """Zero if it is not declared."""
    found = re.search(rf"^[ \t]*(?:const )?{name}\b[\w \t]*=\s*([0-9]+)", source, re.MULTILINE)
    return int(found[1]) if found else 0

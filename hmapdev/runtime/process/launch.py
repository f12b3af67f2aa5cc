"""The command and environment that start an unpacked plugin."""

import os
import sys
from pathlib import Path

from hmapdev.base import cache
from hmapdev.base.locations import shipped
from hmapdev.base.lupa import require_lupa
from hmapdev.bundle.manifest import BINARY, ENTRY_FILES, Manifest
from hmapdev.runtime.errors import StartError

_LUA_LAUNCHER = "launch.py"


def entry_file(folder: Path, manifest: Manifest) -> Path:
    for name in [manifest.entry] if manifest.entry in ENTRY_FILES else ENTRY_FILES:
        if (folder / name).is_file():
            return folder / name
    raise StartError(f"{folder} has no {' or '.join(ENTRY_FILES[:2])}")


def command(entry: Path) -> list[str]:
    if entry.name == BINARY:
        return [str(entry)]
    if entry.suffix != ".lua":
        raise StartError(f"{entry.name} alone is a skill, which has no code to run")
    require_lupa()
    launcher = shipped("sdk_store") / _LUA_LAUNCHER
    return [sys.executable, "-I", "-X", "utf8", str(launcher), "homeagent_lua.main"]


def environment() -> dict[str, str]:
    """Ours, less hmapdev's own variables, which may hold a signing key or a token."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("HMAPDEV_")}
    bytecode = str(cache.section("bytecode"))
    return {"HOMEAGENT_PYTHON": sys.executable, "HOMEAGENT_BYTECODE_DIR": bytecode} | inherited

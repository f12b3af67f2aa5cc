"""What runs an unpacked plugin."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from hmapdev.base import pythons
from hmapdev.base.locations import shipped
from hmapdev.base.lupa import require_lupa
from hmapdev.bundle.launcher import Launch, read_launch
from hmapdev.bundle.manifest import BINARY, ENTRY_FILES, Manifest
from hmapdev.bundle.needs import missing_python
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.process.landlock import Rule
from hmapdev.runtime.process.system import interpreter_rules


class Program(NamedTuple):
    command: list[str]
    # Chosen here, since a confined plugin cannot run a version manager to look for one.
    python: str
    # What it reads outside its own folders and the system's.
    rules: list[Rule]
    # None unless it is a Python bundle.
    launch: Launch | None = None


def entry_file(folder: Path, manifest: Manifest) -> Path:
    for name in [manifest.entry] if manifest.entry in ENTRY_FILES else ENTRY_FILES:
        if (folder / name).is_file():
            return folder / name
    raise StartError(f"{folder} has no {' or '.join(ENTRY_FILES[:2])}")


def program_of(folder: Path, manifest: Manifest) -> Program:
    entry = entry_file(folder, manifest)
    if entry.suffix == ".lua":
        return _lua_adapter()
    if entry.name != BINARY:
        raise StartError(f"{entry.name} alone is a skill, which has no code to run")
    launch = read_launch(folder)
    if not launch:
        return Program([str(entry)], sys.executable, interpreter_rules(sys.executable))
    python = pythons.find_python(pythons.minors_in(launch.needs.python))
    if not python:
        raise missing_python(launch.needs, manifest.name)
    return Program([str(entry)], python, interpreter_rules(python), launch)


def _lua_adapter() -> Program:
    require_lupa()
    sdk = shipped("sdk_store")
    command = [sys.executable, "-I", "-X", "utf8", str(sdk / "launch.py"), "homeagent_lua.main"]
    rules = [*interpreter_rules(sys.executable), Rule(os.path.realpath(sdk), "read")]
    return Program(command, sys.executable, rules)

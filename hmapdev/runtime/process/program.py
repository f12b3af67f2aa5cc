"""What runs an unpacked plugin."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from hmapdev.base import pythons
from hmapdev.base.locations import shipped
from hmapdev.base.lupa import require_lupa
from hmapdev.base.platforms import host_platform
from hmapdev.bundle import launcher
from hmapdev.bundle.manifest import BINARY, ENTRY_FILES, Manifest
from hmapdev.bundle.needs import missing_python
from hmapdev.confinement.landlock import Rule
from hmapdev.confinement.system import interpreter_rules
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.home import shared_code
from hmapdev.runtime.process.warm import BUNDLE_OPTIONS, LUA_OPTIONS, Preload

_LUA_MODULE = "homeagent_lua.main"


class Program(NamedTuple):
    command: list[str]
    # Chosen here, since a confined plugin cannot run a version manager to look for one.
    python: str
    # What it reads outside its own folders and the system's.
    rules: list[Rule]
    preload: Preload | None = None
    # The launcher that `command` runs, for a warm parent to run in its place.
    script: str = ""


def entry_file(folder: Path, manifest: Manifest) -> Path:
    for name in [manifest.entry] if manifest.entry in ENTRY_FILES else ENTRY_FILES:
        if (folder / name).is_file():
            return folder / name
    raise StartError(f"{folder} has no {' or '.join(ENTRY_FILES[:2])}")


def program_of(folder: Path, manifest: Manifest, packages: Path) -> Program:
    entry = entry_file(folder, manifest)
    if entry.suffix == ".lua":
        return _lua_adapter()
    if entry.name != BINARY:
        raise StartError(f"{entry.name} alone is a skill, which has no code to run")
    packages = packages.resolve()
    shared = [Rule(str(packages / item), "read") for item in sorted(shared_code.items_of(folder))]
    if lost := [rule.path for rule in shared if not os.path.isdir(rule.path)]:
        raise StartError(
            f"{manifest.name} needs {lost[0]}, which is missing", hint="Install its bundle again."
        )
    launch = launcher.read_launch(folder)
    if not launch:
        return Program([str(entry)], sys.executable, [*interpreter_rules(sys.executable), *shared])
    script = str(folder / launcher.LAUNCH_PY)
    if launch.interpreter:
        # Its files are the bundle's, so they earn no rights beyond those of the shared code.
        python, preload = _carried_python(folder, launch, packages)
        return Program([str(entry)], python, shared, preload, script)
    found = pythons.find_python(pythons.minors_in(launch.needs.python))
    if not found:
        raise missing_python(launch.needs, manifest.name)
    preload = _preload(folder, launch, found, packages)
    return Program([str(entry)], found, [*interpreter_rules(found), *shared], preload, script)


def _carried_python(
    folder: Path, launch: launcher.Launch, packages: Path
) -> tuple[str, Preload | None]:
    """Only the home's copy can be a warm parent, since a plugin can change its own folder."""
    own = folder / launcher.interpreter_folder(host_platform())
    item = shared_code.item_of(folder, own.name)
    python = str((packages / item / own.name if item else own) / launcher.INTERPRETER_PROGRAM)
    if item and os.access(python, os.X_OK) and (warm := _preload(folder, launch, python, packages)):
        return python, warm._replace(carried=item)
    return python, None


def _preload(folder: Path, launch: launcher.Launch, python: str, packages: Path) -> Preload | None:
    """None where a fork would not do just what the bundle's `plugin.bin` does."""
    sdk = shared_code.item_of(folder, "sdk")
    if not (sdk and launch.is_run_by(folder / BINARY)):
        return None
    module = packages / sdk / "sdk" / f"{launch.module.replace('.', '/').lstrip('/')}.py"
    if not module.is_file():
        return None
    libraries = _libraries(folder, packages) if module.with_name("preload.py").is_file() else ""
    return Preload((python, *BUNDLE_OPTIONS), str(packages / sdk / "sdk"), libraries, launch.module)


def _libraries(folder: Path, packages: Path) -> str:
    names = shared_code.library_names(folder)
    item = shared_code.item_of(folder, names[0]) if names else None
    # A .pth file is code that has to run before any package is imported.
    if not item or any((packages / item).glob("*/*.pth")):
        return ""
    return str(packages / item)


def _lua_adapter() -> Program:
    require_lupa()
    sdk = os.path.realpath(shipped("sdk_store"))
    interpreter, script = (sys.executable, *LUA_OPTIONS), os.path.join(sdk, "launch.py")
    return Program(
        [*interpreter, script, _LUA_MODULE],
        sys.executable,
        [*interpreter_rules(sys.executable), Rule(sdk, "read")],
        preload=Preload(interpreter, sdk, "", _LUA_MODULE),
        script=script,
    )

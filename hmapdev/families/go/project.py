"""What a Go project needs, which is Go and upstream's SDK, and the skeletons of new ones."""

import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.families.go.gomod import GoMod, quote
from hmapdev.sdk import store

if TYPE_CHECKING:
    from hmapdev.project.scaffold import Skeleton

_OLDEST_PROTOCOL = 2
# Upstream's tool was once called plugindev.
_WRAPPER_FOLDERS = ("tools/hmapdev/templates", "tools/plugindev/templates")
_MAIN = "proc_main.go.tmpl"
_WRAPPER = {"z_proc_gen.go": _MAIN, "z_proc_shm_unix.go": "proc_shm_unix.go.tmpl"}


class GoSdk(NamedTuple):
    version: str
    folder: Path
    module: str
    go: str
    """The oldest Go that it compiles with."""
    wrapper: dict[str, Path]
    """The files that supply `main`, by the names that they take in a project."""


def find_go() -> str:
    if go := shutil.which("go"):
        return go
    raise HmapError(
        "Go plugins need `go`, which is not on PATH", hint="Install it from https://go.dev/dl/"
    )


def open_sdk(part: store.Part) -> GoSdk:
    """Refuses an SDK that cannot make a plugin for today's kernel."""
    for name in _WRAPPER_FOLDERS:
        wrapper = {file: part.folder / name / source for file, source in _WRAPPER.items()}
        if all(path.is_file() for path in wrapper.values()):
            main = (part.folder / name / _MAIN).read_bytes()
            spoken = re.search(rb"\bprocProtocolVersion\b[\w \t]*=\s*([0-9]+)", main)
            if spoken and int(spoken[1]) >= _OLDEST_PROTOCOL:
                declared = GoMod.read(part.folder / "go.mod")
                return GoSdk(*part, declared.module, declared.go or "1.21", wrapper)
    raise HmapError(
        f"SDK v{part.version} in {part.folder} has no wrapper for protocol {_OLDEST_PROTOCOL}, "
        "so the kernel could not start its plugins",
        hint='Run `hmapdev sdk install latest`, and pin that version: "sdk" in plg.json, '
        "or --sdk for init.",
    )


def basic_skeleton(name: str, sdk: str | None) -> "Skeleton":
    return _skeleton(["go/common", "go/basic"], sdk, f"hmapdev call . {name}_hello")


def qq_skeleton(name: str, sdk: str | None) -> "Skeleton":
    return _skeleton(["go/common", "qq-go"], sdk, "hmapdev build")


def _skeleton(folders: list[str], asked: str | None, next_step: str) -> "Skeleton":
    from hmapdev.project.scaffold import Skeleton, pin  # Jinja2 would slow every Go build.

    find_go()
    sdk = open_sdk(store.resolve(pin(asked, "go"), "go"))
    context = {
        "sdk": sdk.version,
        "sdk_module": sdk.module,
        "sdk_folder": quote(str(sdk.folder)),
        "go_version": sdk.go,
        "setup_steps": [("Install the SDK", f"hmapdev sdk install v{sdk.version}")],
    }
    return Skeleton(folders, context, next_step)

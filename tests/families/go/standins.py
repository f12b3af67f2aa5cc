"""The stand-in SDK for each wire. Usage: python -m tests.families.go.standins WIRE FOLDER"""

import shutil
import sys
from pathlib import Path

STAND_IN = Path(__file__).parent / "standin"
# Upstream's module paths, the oldest first.
MODULES = (
    "gitcode.com/JianFeeeee/homeagent-sdk",
    "github.com/JianFeeeee/homeagentsdk",
    "github.com/JianFeeeee/hologramagentsdk",
)
VERSIONS = {"released": "1.2.0", "main": "1.4.0"}


def write_stand_in(wire, folder):
    """Write the SDK of `wire` into `folder`, and return that."""
    shutil.copytree(STAND_IN, folder)
    if wire == "main":
        shutil.copytree(STAND_IN.with_name("standin_main"), folder, dirs_exist_ok=True)
        rename_module(folder.rglob("*"), MODULES[0], MODULES[2])
    return folder


def rename_module(paths, old, new):
    for path in filter(Path.is_file, paths):
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


if __name__ == "__main__":
    write_stand_in(sys.argv[1], Path(sys.argv[2]))

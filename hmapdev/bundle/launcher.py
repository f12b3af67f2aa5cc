"""How a Python bundle starts: its `plugin.bin`, its launcher and SDK, and their record."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.documents import parse_versioned
from hmapdev.base.errors import HmapError
from hmapdev.base.locations import shipped
from hmapdev.base.platforms import Platform
from hmapdev.base.pythons import CARRY_ONE, OLDEST_MINOR
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.manifest import BINARY
from hmapdev.bundle.needs import HostNeeds

SDK_FOLDER = ".hmap/sdk"
LIBRARY = ".hmap/lib"
"""Holds the packages. Those for some hosts only are in folders whose names add to this one."""
SCRIPTS_FOLDER = ".hmap/bin"
INTERPRETER = ".hmap/python"
"""A standalone bundle has a folder for each platform, whose name adds to this one."""
INTERPRETER_PROGRAM = "bin/python3"
LAUNCH_PY = f"{SDK_FOLDER}/launch.py"
LAUNCH_RECORD = ".hmap/launch.json"
FORMAT = 2
"""Only a standalone bundle's record has it, so that the others still open where 1 is the newest."""
MAX_SIZE = 1 << 16

_HEAD = "#!/bin/sh\n# sha256:"
# In a bundle with no record, the script names the module and the Python.
_COMMAND = re.compile(rb'/launch\.py" ([\w.]+)(?: (3\.\d+\+?))?\n')
_STANDALONE = "launching/standalone.sh"
# Earlier bundles lack this line, and are the same without it.
_REQUIRE_PYTHON = (
    'command -v "${HOMEAGENT_PYTHON:-python3}" >/dev/null || '
    f'{{ echo "There is no ${{HOMEAGENT_PYTHON:-python3}} for this plugin. {CARRY_ONE}" >&2; '
    "exit 127; }\n"
)


class Launch(NamedTuple):
    module: str
    """Its `main()` is the plugin's process."""
    needs: HostNeeds
    """Without the platforms, which the file list has."""
    interpreter: str = ""
    """The Python that it carries, as `3.X`."""

    def record(self) -> Entry:
        needs = {key: value for key, value in self.needs._asdict().items() if key != "platforms"}
        document = {"format": 1, "module": self.module, **needs}
        if self.interpreter:
            document |= {"format": FORMAT, "interpreter": self.interpreter}
        return Entry(LAUNCH_RECORD, json.dumps(document).encode())

    def script(self, digest: str) -> Entry:
        """The kernel reloads a plugin only when this file changes, hence the digest."""
        command = f'-I -S -X utf8 "${{0%/*}}/{LAUNCH_PY}" {self.module}'
        if self.interpreter:
            text = f'private=${{0%/*}}/.hmap\nset -- {command}\n. "$private/sdk/{_STANDALONE}"\n'
        else:
            text = f'{_REQUIRE_PYTHON}exec "${{HOMEAGENT_PYTHON:-python3}}" {command}\n'
        return Entry(BINARY, f"{_HEAD}{digest}\n{text}".encode(), executable=True)

    def is_run_by(self, script: Path) -> bool:
        """Whether this `plugin.bin` does no more than ours. The record outdates its Python."""
        with script.open("rb") as file:
            found = with_digest(file.read(MAX_SIZE), "").read()
        ours = self.script("").read()
        earlier = ours.replace(_REQUIRE_PYTHON.encode(), b"")
        return _COMMAND.sub(rb'/launch.py" \1\n', found) in (ours, earlier)


def interpreter_folder(platform: Platform) -> str:
    return f"{INTERPRETER}-{platform.os}-{platform.arch}"


def launcher_entries() -> list[Entry]:
    """Always hmapdev's own, whatever the SDK, since they read the record."""
    store = shipped("sdk_store")
    modules = sorted(f"launching/{path.name}" for path in store.glob("launching/*.py"))
    names = ("launch.py", _STANDALONE, *modules)
    return [
        *(Entry(f"{SDK_FOLDER}/{name}", store / name) for name in names),
        Entry(f"{SCRIPTS_FOLDER}/python", store / "launching/python", executable=True),
        Entry(f"{SCRIPTS_FOLDER}/python3", store / "launching/python", executable=True),
    ]


def package_entries(sdk: Path, package: str) -> Iterator[Entry]:
    """One package of an SDK's folder, in its place in a bundle."""
    for top, _, names in os.walk(sdk / package):
        inside = SDK_FOLDER + top.removeprefix(str(sdk))
        for name in names:
            if "__pycache__" not in inside and not name.startswith("."):
                yield Entry(f"{inside}/{name}", f"{top}/{name}")


def is_script(head: bytes) -> bool:
    """Whether a `plugin.bin` that starts so is a launcher."""
    return head.startswith(_HEAD.encode())


def with_digest(script: bytes, digest: str) -> Entry:
    """A launcher, of any format and with any edits, for files that have changed."""
    rest = script.split(b"\n", 2)[2:]
    return Entry(BINARY, b"\n".join([f"{_HEAD}{digest}".encode(), *rest]), executable=True)


def parse_launch(head_of: Callable[[str], bytes], source: object) -> Launch | None:
    """None unless it is a Python bundle. `head_of` gives a file's start, or nothing if absent."""
    if data := head_of(LAUNCH_RECORD):
        source = f"{source}: {LAUNCH_RECORD}"
        document = parse_versioned(data, source, FORMAT)
        needs, module = HostNeeds.parse(document, source), document.get("module")
        interpreter = str(document.get("interpreter", ""))
        has_python = re.fullmatch(r"3\.\d\d", interpreter) if interpreter else needs.python
        if not isinstance(module, str) or not has_python:
            raise HmapError(f"{source} is damaged")
        return Launch(module, needs, interpreter)
    script = head_of(BINARY)
    if is_script(script) and (found := _COMMAND.search(script)):
        python = found[2].decode() if found[2] else f"3.{OLDEST_MINOR}+"
        return Launch(found[1].decode(), HostNeeds(python=(python,)))
    return None


def read_launch(folder: Path) -> Launch | None:
    """Of an unpacked plugin."""

    def head_of(name: str) -> bytes:
        if not (folder / name).is_file():
            return b""
        with open(folder / name, "rb") as file:
            return file.read(MAX_SIZE)

    return parse_launch(head_of, folder)

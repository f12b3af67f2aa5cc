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
from hmapdev.base.pythons import OLDEST_MINOR
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.manifest import BINARY
from hmapdev.bundle.needs import HostNeeds

SDK_FOLDER = ".hmap/sdk"
LIBRARY = ".hmap/lib"
"""Holds the packages. Those for some hosts only are in folders whose names add to this one."""
SCRIPTS_FOLDER = ".hmap/bin"
LAUNCH_PY = f"{SDK_FOLDER}/launch.py"
LAUNCH_RECORD = ".hmap/launch.json"
FORMAT = 1
MAX_SIZE = 1 << 16

_HEAD = "#!/bin/sh\n# sha256:"
# In a bundle with no record, the script names the module and the Python.
_COMMAND = re.compile(rb'/launch\.py" ([\w.]+)(?: (3\.\d+\+?))?\n')


class Launch(NamedTuple):
    module: str
    """Its `main()` is the plugin's process."""
    needs: HostNeeds
    """Without the platforms, which the file list has."""

    def record(self) -> Entry:
        needs = {key: value for key, value in self.needs._asdict().items() if key != "platforms"}
        document = {"format": FORMAT, "module": self.module, **needs}
        return Entry(LAUNCH_RECORD, json.dumps(document).encode())

    def script(self, digest: str) -> Entry:
        """The kernel reloads a plugin only when this file changes, hence the digest."""
        text = (
            f"{_HEAD}{digest}\n"
            'exec "${HOMEAGENT_PYTHON:-python3}" -I -S -X utf8 '
            f'"${{0%/*}}/{LAUNCH_PY}" {self.module}\n'
        )
        return Entry(BINARY, text.encode(), executable=True)

    def is_run_by(self, script: Path) -> bool:
        """Whether this `plugin.bin` does no more than ours. The record outdates its Python."""
        with script.open("rb") as file:
            found = with_digest(file.read(MAX_SIZE), "").read()
        return _COMMAND.sub(rb'/launch.py" \1\n', found) == self.script("").read()


def launcher_entries() -> list[Entry]:
    """Always hmapdev's own, whatever the SDK, since they read the record."""
    store = shipped("sdk_store")
    modules = sorted(f"launching/{path.name}" for path in store.glob("launching/*.py"))
    return [
        *(Entry(f"{SDK_FOLDER}/{name}", store / name) for name in ("launch.py", *modules)),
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
        if not isinstance(module, str) or not needs.python:
            raise HmapError(f"{source} is damaged")
        return Launch(module, needs)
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

"""How a Python bundle starts: its `plugin.bin`, and the record beside it. Written and read here."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.documents import parse_versioned
from hmapdev.base.errors import HmapError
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
_SCRIPT = re.compile(
    re.escape(_HEAD).encode()
    + rb'[0-9a-f]{64}\nexec [^\n]*/launch\.py" ([\w.]+)(?: (3\.\d+\+?))?\n'
)


class Launch(NamedTuple):
    module: str
    """Its `main()` is the plugin's process."""
    needs: HostNeeds
    """Without the platforms, which the file list has."""
    format: int = FORMAT
    """0 for a bundle of hmapdev 0.1.0, which has no record and an earlier launch.py."""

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
    if found := _SCRIPT.match(head_of(BINARY)):
        python = found[2].decode() if found[2] else f"3.{OLDEST_MINOR}+"
        return Launch(found[1].decode(), HostNeeds(python=(python,)), format=0)
    return None


def read_launch(folder: Path) -> Launch | None:
    """Of an unpacked plugin."""

    def head_of(name: str) -> bytes:
        if not (folder / name).is_file():
            return b""
        with open(folder / name, "rb") as file:
            return file.read(MAX_SIZE)

    return parse_launch(head_of, folder)

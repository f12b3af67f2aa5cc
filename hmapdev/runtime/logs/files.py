"""The home's logs: a file for each plugin, so that none can push out the lines of another.

Each line is a JSON object. A file that is full is renamed to `NAME.1`, in place of the last one.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct, structs

from hmapdev.runtime.logs.journal import LEVELS

FORMAT = 1
MAX_FILE_SIZE = 2 << 20


# Left to the garbage collector, the lines of a long search would have it stop every thread.
class LogLine(Struct, frozen=True, gc=False):
    time: float
    level: str
    # Empty for the runtime's own.
    plugin: str
    text: str

    def encode(self) -> bytes:
        time = datetime.fromtimestamp(self.time).astimezone().isoformat(timespec="microseconds")
        document = {"format": FORMAT, **structs.asdict(self), "time": time}
        return json.dumps(document, ensure_ascii=False).encode(errors="replace") + b"\n"


def decode_lines(lines: Iterable[bytes]) -> list[LogLine]:
    """Any that a crash or a full disk cut short are skipped."""
    found = []
    for line in lines:
        with suppress(ValueError, KeyError, TypeError):
            document = json.loads(line)
            time = datetime.fromisoformat(document["time"]).timestamp()
            if document["level"] in LEVELS:
                texts = (str(document[key]) for key in ("level", "plugin", "text"))
                found.append(LogLine(time, *texts))
    return found


def log_file(folder: Path, plugin: str) -> Path:
    if not plugin:
        return folder / "runtime.log"
    return folder / "plugins" / f"{plugin.replace('/', '_')}.log"


def is_known(plugin: str, folder: Path, installed: Path) -> bool:
    """A plugin that has been removed still has its log, and a new one may have none yet."""
    places = (log_file(folder, plugin), installed / plugin.replace("/", "_"))
    return any(map(os.path.exists, places))


def earlier_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")


def append(folder: Path, lines: Iterable[LogLine]) -> None:
    by_plugin = defaultdict(list)
    for line in lines:
        by_plugin[line.plugin].append(line.encode())
    for path in (folder, folder / "plugins"):
        path.mkdir(mode=0o700, exist_ok=True)
    for plugin, encoded in by_plugin.items():
        path = log_file(folder, plugin)
        with suppress(FileNotFoundError):
            if path.stat().st_size >= MAX_FILE_SIZE:
                path.replace(earlier_file(path))
        with open(path, "a+b") as file:
            size = file.tell()
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.write(b"\n")
            file.writelines(encoded)

"""Files that neither a crash nor another thread can leave half written."""

import time
from contextlib import suppress
from pathlib import Path

from homeagent_xiaoqing import files

AtomicJsonStore = files.AtomicJsonStore
atomic_write_bytes = files.atomic_write_bytes
atomic_write_text = files.atomic_write_text
keyed_path_lock = files.keyed_path_lock


def quarantine_corrupt_file(path: Path, *, suffix: str | None = None) -> Path | None:
    """Move a file aside. None if it is missing."""
    with suppress(FileNotFoundError):
        return path.replace(f"{path}{suffix or f'.corrupt-{time.time_ns()}'}")
    return None

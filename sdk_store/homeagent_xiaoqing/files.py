"""The file helpers of `core.plugin_base`."""

import json
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from homeagent.files import write_atomic

Place = str | os.PathLike[str]

# Keeps a file and its backup in step, among threads.
_json_lock = threading.Lock()


def ensure_dir(path: Place) -> None:
    os.makedirs(path, exist_ok=True)


def atomic_write_bytes(path: Place, payload: bytes) -> None:
    write_atomic(Path(path), payload, like=Path(path))


def atomic_write_text(path: Place, payload: str) -> None:
    atomic_write_bytes(path, payload.encode())


def load_json(path: Place, default: Any = None, *, raise_on_error: bool = False) -> Any:
    """A corrupt file is restored from its backup, and is itself kept as `NAME.corrupt`."""
    file = Path(path)
    with _json_lock, suppress(FileNotFoundError):
        content = file.read_bytes()
        try:
            return json.loads(content)
        except ValueError:
            if raise_on_error:
                raise
        write_atomic(Path(f"{file}.corrupt"), content, like=file)
        with suppress(ValueError):
            backup = Path(f"{file}.bak").read_bytes()
            restored = json.loads(backup)
            atomic_write_bytes(file, backup)
            return restored
    return {} if default is None else default


def write_json(path: Place, data: Any) -> None:
    """The previous content, if it is valid, becomes `NAME.bak`."""
    file = Path(path)
    payload = json.dumps(data, ensure_ascii=False, indent=2, allow_nan=False).encode()
    with _json_lock:
        with suppress(FileNotFoundError, ValueError):
            previous = file.read_bytes()
            json.loads(previous)
            write_atomic(Path(f"{file}.bak"), previous, like=file)
        atomic_write_bytes(file, payload)

"""The file helpers of `core.plugin_base` and `core.atomic_store`."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from homeagent.files import write_atomic

Place = str | os.PathLike[str]

_path_locks: "WeakValueDictionary[Path, threading.RLock]" = WeakValueDictionary()
_path_locks_guard = threading.Lock()


@contextmanager
def keyed_path_lock(path: Place) -> Iterator[None]:
    """Admits one of this process's threads for each path. That one may enter again."""
    key = Path(path).expanduser().resolve()
    with _path_locks_guard:
        lock = _path_locks.setdefault(key, threading.RLock())
    with lock:
        yield


def ensure_dir(path: Place) -> None:
    os.makedirs(path, exist_ok=True)


def atomic_write_bytes(path: Place, payload: bytes) -> None:
    write_atomic(Path(path), payload, like=Path(path))


def atomic_write_text(path: Place, payload: str) -> None:
    atomic_write_bytes(path, payload.encode())


class AtomicJsonStore:
    """A JSON file, with its last valid content beside it as `NAME.bak`."""

    def __init__(self, path: Place) -> None:
        self.path = Path(path)
        self.backup_path = Path(f"{self.path}.bak")

    def read(self, default: Any, *, raise_on_error: bool = False) -> Any:
        """A corrupt file is restored from its backup, and is itself kept as `NAME.corrupt`."""
        with keyed_path_lock(self.path), suppress(FileNotFoundError):
            content = self.path.read_bytes()
            try:
                return json.loads(content)
            except ValueError:
                if raise_on_error:
                    raise
            write_atomic(Path(f"{self.path}.corrupt"), content, like=self.path)
            with suppress(ValueError):
                backup = self.backup_path.read_bytes()
                restored = json.loads(backup)
                atomic_write_bytes(self.path, backup)
                return restored
        return default

    def write(self, value: Any) -> None:
        payload = _encoded(value)
        with keyed_path_lock(self.path):
            with suppress(FileNotFoundError, ValueError):
                previous = self.path.read_bytes()
                json.loads(previous)
                write_atomic(self.backup_path, previous, like=self.path)
            atomic_write_bytes(self.path, payload)

    def write_with_backup(self, value: Any) -> None:
        """Both files get the new value, so that no restore can bring the old one back."""
        payload = _encoded(value)
        with keyed_path_lock(self.path):
            atomic_write_bytes(self.path, payload)
            write_atomic(self.backup_path, payload, like=self.path)


def _encoded(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False).encode()


def load_json(path: Place, default: Any = None, *, raise_on_error: bool = False) -> Any:
    default = {} if default is None else default
    return AtomicJsonStore(path).read(default, raise_on_error=raise_on_error)


def write_json(path: Place, data: Any) -> None:
    AtomicJsonStore(path).write(data)

"""Write on another thread, so that a full pipe or a slow disk never holds up the loop."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")

MAX_WAITING_BYTES = 4 << 20
CLOSING_SECONDS = 2

_BYTES_PER_ITEM = 100


class Spool(Generic[Item]):
    """Past its bound it drops items, and later writes `notice(how many)` in their place."""

    def __init__(self, write: Callable[[list[Item]], None], notice: Callable[[int], Item]) -> None:
        self._write = write
        self._notice = notice
        self._waiting: list[Item] = []
        self._waiting_bytes = 0
        self._dropped = 0
        self._is_closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="spool", daemon=True)
        self._thread.start()

    def put(self, item: Item, size: int) -> None:
        with self._changed:
            if self._waiting_bytes >= MAX_WAITING_BYTES:
                self._dropped += 1
                return
            self._waiting.append(item)
            self._waiting_bytes += size + _BYTES_PER_ITEM
            self._changed.notify()

    def close(self) -> None:
        """Write what is waiting, unless the writer is stuck."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join(CLOSING_SECONDS)

    def _run(self) -> None:
        while batch := self._take():
            try:
                self._write(batch)
            except OSError:
                with self._changed:
                    self._dropped += len(batch)

    def _take(self) -> list[Item]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            batch = self._waiting
            if batch and self._dropped:
                batch.append(self._notice(self._dropped))
            self._waiting, self._waiting_bytes, self._dropped = [], 0, 0
            return batch

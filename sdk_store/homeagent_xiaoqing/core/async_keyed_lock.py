"""A lock for each key, which lasts only while it is held or awaited."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from homeagent_xiaoqing.limits import require_positive


class _Line:
    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.holder: asyncio.Task[object] | None = None
        self.length = 0


class AsyncKeyedLockPool:
    def __init__(self, *, max_keys: int = 4096, max_key_length: int = 256) -> None:
        require_positive(max_keys=max_keys, max_key_length=max_key_length)
        self._max_keys = max_keys
        self._max_key_length = max_key_length
        self._lines: dict[Hashable, _Line] = {}

    @property
    def active_key_count(self) -> int:
        return len(self._lines)

    @asynccontextmanager
    async def hold(self, key: Hashable) -> AsyncIterator[None]:
        """The task that holds a key may enter again."""
        line = self._line(key)
        if line.holder is asyncio.current_task():
            yield
            return
        line.length += 1
        try:
            async with line.lock:
                line.holder = asyncio.current_task()
                try:
                    yield
                finally:
                    line.holder = None
        finally:
            line.length -= 1
            if not line.length:
                del self._lines[key]

    def _line(self, key: Hashable) -> _Line:
        try:
            is_new = key not in self._lines
        except TypeError:
            raise ValueError("a lock's key must be hashable") from None
        if not 0 < len(str(key)) <= self._max_key_length:
            raise ValueError(f"a lock's key must have 1 to {self._max_key_length} characters")
        if is_new:
            if len(self._lines) >= self._max_keys:
                raise RuntimeError(f"{self._max_keys} keys are already locked")
            self._lines[key] = _Line()
        return self._lines[key]

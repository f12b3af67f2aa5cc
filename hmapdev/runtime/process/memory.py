"""The region that the runtime shares with one plugin."""

import asyncio
import contextlib
import fcntl
import mmap
import os
import tempfile
from typing import Any

from hmapdev.runtime.errors import CallError, UnavailableError
from hmapdev.runtime.process.arena import Arena
from homeagent.wire import ring
from homeagent.wire.region import FLAG_EXTRA_BLOCK, RESULT_ROOM, Layout, Ref
from homeagent.wire.stage import StageSegment

# Pages cost nothing until they are touched.
LAYOUT = Layout.plan(stage_size=8 << 20, ring_size=4 << 20, arena_size=64 << 20)
# Calls may fill half of the arena, which leaves the plugin room for their results.
CALL_SHARE = LAYOUT.arena_size // 2
# One frame stands outside the allocator, for the common case of one small call at a time.
_STANDING, _STANDING_SIZE = LAYOUT.arena_offset, 2 * RESULT_ROOM


def _anonymous_file() -> int:
    # Some Linux builds of Python lack it too.
    if not (hasattr(os, "memfd_create") and hasattr(fcntl, "F_ADD_SEALS")):
        with tempfile.TemporaryFile() as file:
            file.truncate(LAYOUT.size)
            return os.dup(file.fileno())
    descriptor = os.memfd_create("hmap-region", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    os.ftruncate(descriptor, LAYOUT.size)
    # A plugin that shrank the file would kill the runtime with SIGBUS.
    fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL)
    return descriptor


class SharedMemory:
    def __init__(self) -> None:
        # A pipe wakes a reader just as an eventfd does, and exists on macOS too.
        wake_reader, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        # The plugin's descriptors 3 and 4. Whoever starts the process closes them.
        self.descriptors = (_anonymous_file(), wake_reader)
        self._map = mmap.mmap(self.descriptors[0], LAYOUT.size)
        LAYOUT.write(self._map)
        self.stage = StageSegment(self._map, LAYOUT.stage_offset, LAYOUT.stage_size)
        self.stage.reset()
        self._ring = ring.RingWriter(self._map, LAYOUT.ring_offset, LAYOUT.ring_size)
        self._arena = Arena(_STANDING + _STANDING_SIZE, LAYOUT.arena_size - _STANDING_SIZE)
        self._standing_is_free = True
        self._plugins_blocks: set[int] = set()
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @property
    def live_blocks(self) -> int:
        return len(self._arena.blocks) + (not self._standing_is_free)

    def close(self) -> None:
        self._standing_is_free = False
        self._map.close()
        os.close(self._wake)
        self._freed.set()

    def publish(self, kind: ring.EventType, payload: bytes) -> None:
        self._ring.publish(kind, payload)
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            os.write(self._wake, (1).to_bytes(8, "little"))

    def try_frame(self, data: bytes) -> Ref | None:
        """A block holding `data` and room for a result, unless that means waiting."""
        if self._standing_is_free and len(data) <= RESULT_ROOM:
            self._standing_is_free = False
            self._map[_STANDING : _STANDING + len(data)] = data
            return {"offset": _STANDING, "length": _STANDING_SIZE, "generation": 0, "flags": 0}
        return None if self._queue.locked() else self._frame(data)

    async def frame(self, data: bytes) -> Ref:
        """As `try_frame`, but waits its turn."""
        if len(data) + RESULT_ROOM > CALL_SHARE:
            raise CallError(f"{len(data)} bytes are over the limit of {CALL_SHARE >> 20} MiB")
        async with self._queue:
            while not (block := self._frame(data)):
                self._freed.clear()
                await self._freed.wait()
            return block

    def _frame(self, data: bytes) -> Ref | None:
        if self._map.closed:
            raise UnavailableError("the plugin has stopped")
        length = len(data) + RESULT_ROOM
        if self._arena.used + length > CALL_SHARE or not (start := self._arena.allocate(length)):
            return None
        self._map[start : start + len(data)] = data
        return {"offset": start, "length": length, "generation": 0, "flags": 0}

    def release(self, start: int) -> None:
        if start == _STANDING:
            self._standing_is_free = True
            return
        self._arena.free(start)
        self._freed.set()

    def lend(self, size: int, data: bytes = b"") -> Ref:
        """A block that is the plugin's to free. Never waits: its calls may be what fills up."""
        if not (start := self._arena.allocate(size)):
            raise CallError(f"arena: no room for {size} bytes")
        self._plugins_blocks.add(start)
        self._map[start : start + len(data)] = data
        return {"offset": start, "length": size, "generation": 0, "flags": 0}

    def take_back(self, start: int) -> None:
        if start not in self._plugins_blocks:
            raise CallError(f"arena: the plugin has no block at {start}")
        self._plugins_blocks.remove(start)
        self.release(start)

    def read(self, ref: Any) -> bytes:
        """Follow a plugin's reference, and free the block if it asks for that."""
        try:
            start, length, flags = ref["offset"], ref["length"], ref.get("flags", 0)
            if not (start or length):
                return b""
            is_live = (
                _STANDING <= start <= start + length <= _STANDING + _STANDING_SIZE
                and not self._standing_is_free
            ) or self._arena.holds(start, length)
            if is_live and not ref.get("generation"):
                data = self._map[start : start + length]
                if flags & FLAG_EXTRA_BLOCK:
                    self.take_back(start)
                return data
        except (TypeError, KeyError):
            pass
        raise CallError(f"the reference {str(ref)[:200]} is not inside a live block")

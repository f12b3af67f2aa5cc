"""The region that the runtime shares with one plugin."""

import asyncio
import contextlib
import fcntl
import mmap
import os
import tempfile
from typing import Any

from hmapdev.runtime.errors import CallError, UnavailableError
from hmapdev.runtime.process.addresses import Handles, Offsets
from hmapdev.runtime.process.arena import Arena
from homeagent.wire import ring
from homeagent.wire.frames import Json
from homeagent.wire.handshake import MAIN, Wire
from homeagent.wire.references import BLOCK_PREFIX, TABLE_ROOM, HandleTable
from homeagent.wire.region import FLAG_EXTRA_BLOCK, RESULT_ROOM, Layout
from homeagent.wire.stage import StageSegment

# Pages cost nothing until they are touched.
LAYOUT = Layout.plan(stage_size=8 << 20, ring_size=4 << 20, arena_size=64 << 20)
# Calls may fill half of the arena, which leaves the plugin room for their results.
CALL_SHARE = LAYOUT.arena_size // 2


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
    """A block is known by the offset of its data, before which main's wire keeps a prefix."""

    stage: StageSegment
    _addresses: Handles | Offsets

    def __init__(self, wire: Wire) -> None:
        # A pipe wakes a reader just as an eventfd does, and exists on macOS too.
        wake_reader, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        # The plugin's descriptors 3 and 4. Whoever starts the process closes them.
        self.descriptors = (_anonymous_file(), wake_reader)
        self._map = mmap.mmap(self.descriptors[0], LAYOUT.size)
        self._ring = ring.RingWriter(self._map, LAYOUT.ring_offset, LAYOUT.ring_size)
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        self.lay_out(wire)

    def lay_out(self, wire: Wire) -> None:
        """Start afresh, for a handshake that offers `wire`."""
        LAYOUT.write(self._map, wire)
        self.stage = StageSegment(self._map, LAYOUT.stage_offset, LAYOUT.stage_size, wire)
        self.stage.reset()
        if wire is MAIN:
            self._addresses = Handles(HandleTable.create(self._map, LAYOUT.arena_offset))
        else:
            self._addresses = Offsets()
        self._arena = Arena(LAYOUT.arena_offset + TABLE_ROOM, LAYOUT.arena_size - TABLE_ROOM)
        self._plugins_blocks: set[int] = set()

    def add_extra_field(self) -> None:
        """Give the stage segment main's layout, whatever the wire."""
        self.stage = StageSegment(self._map, LAYOUT.stage_offset, LAYOUT.stage_size, MAIN)

    @property
    def live_blocks(self) -> int:
        return len(self._arena.blocks)

    def close(self) -> None:
        self._map.close()
        os.close(self._wake)
        self._freed.set()

    def publish(self, kind: ring.EventType, payload: bytes) -> None:
        self._ring.publish(kind, payload)
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            os.write(self._wake, (1).to_bytes(8, "little"))

    def try_frame(self, data: bytes) -> tuple[int, Json] | None:
        """A block holding `data` and room for a result, and its reference, unless that means
        waiting."""
        return None if self._queue.locked() else self._frame(data)

    async def frame(self, data: bytes) -> tuple[int, Json]:
        """As `try_frame`, but waits its turn."""
        if len(data) + RESULT_ROOM > CALL_SHARE:
            raise CallError(f"{len(data)} bytes are over the limit of {CALL_SHARE >> 20} MiB")
        async with self._queue:
            while not (block := self._frame(data)):
                self._freed.clear()
                await self._freed.wait()
            return block

    def _frame(self, data: bytes) -> tuple[int, Json] | None:
        if self._map.closed:
            raise UnavailableError("the plugin has stopped")
        length = len(data) + RESULT_ROOM
        return None if self._arena.used + length > CALL_SHARE else self._allocate(length, data)

    def _allocate(self, length: int, data: bytes) -> tuple[int, Json] | None:
        prefix = self._arena.allocate(BLOCK_PREFIX + length) if length > 0 else None
        if prefix is None:
            return None
        start = prefix + BLOCK_PREFIX
        self._map[start : start + len(data)] = data
        return start, self._addresses.assign(start, length)

    def release(self, start: int) -> None:
        self._addresses.retire(start)
        self._arena.free(start - BLOCK_PREFIX)
        self._freed.set()

    def lend(self, size: int, data: bytes = b"") -> Json:
        """A block that is the plugin's to free. Never waits: its calls may be what fills up."""
        if not (block := self._allocate(size, data)):
            raise CallError(f"arena: no room for {size} bytes")
        start, ref = block
        self._plugins_blocks.add(start)
        return ref

    def take_back(self, ref: Json) -> None:
        start = self._addresses.locate(ref)
        if start not in self._plugins_blocks:
            raise CallError(f"arena: the plugin has no block at {str(ref)[:200]}")
        self._plugins_blocks.remove(start)
        self.release(start)

    def read(self, ref: Any) -> bytes:
        """Follow a plugin's reference, and free the block if it asks for that."""
        try:
            length = ref.get("length", 0)
            if not (length or ref.get("offset") or ref.get("handle")):
                return b""
            start = self._addresses.locate(ref)
            if start is not None and self._arena.holds(start, length):
                data = self._map[start : start + length]
                if ref.get("flags", 0) & FLAG_EXTRA_BLOCK:
                    self.take_back(ref)
                return data
        except (TypeError, AttributeError):
            pass
        raise CallError(f"the reference {str(ref)[:200]} is not inside a live block")

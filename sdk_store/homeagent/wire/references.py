"""Follow references into the arena, which are offsets on one wire and handles on the other."""

import struct
import time
from typing import Protocol, TypedDict

from homeagent.wire import WireError
from homeagent.wire.frames import Json
from homeagent.wire.handshake import RELEASED, Wire
from homeagent.wire.region import Layout, Memory

HANDLES = 4096
# The bytes before a block's data, which start with its check value.
BLOCK_PREFIX = 8

_TABLE_OFFSET = 64
_TABLE_HEADER_AT = 20
_TABLE_HEADER = struct.Struct("<II")
_ENTRY = struct.Struct("<6I8x")
_CHECK = struct.Struct("<I")
# What a host that makes the table must keep clear, from the arena's start.
TABLE_ROOM = _TABLE_OFFSET + HANDLES * _ENTRY.size

_MOVE_ATTEMPTS, _MOVE_PAUSE = 100, 0.001


class HandleRef(TypedDict):
    """A block of the arena, on main's wire."""

    handle: int
    inner_offset: int
    length: int
    flags: int


class HandleTable:
    """Main's table of blocks. The host writes it, and plugins read it."""

    def __init__(self, memory: Memory, arena_offset: int) -> None:
        self._memory = memory
        offset, self._count = _TABLE_HEADER.unpack_from(memory, arena_offset + _TABLE_HEADER_AT)
        self._start: int = arena_offset + offset

    @classmethod
    def create(cls, memory: Memory, arena_offset: int) -> "HandleTable":
        _TABLE_HEADER.pack_into(memory, arena_offset + _TABLE_HEADER_AT, _TABLE_OFFSET, HANDLES)
        return cls(memory, arena_offset)

    def place(self, handle: int, offset: int, length: int) -> None:
        """Make `handle` name the data at `offset`, whose `BLOCK_PREFIX` this overwrites."""
        check = offset | 1
        _CHECK.pack_into(self._memory, offset - BLOCK_PREFIX, check)
        _ENTRY.pack_into(self._memory, self._entry(handle), offset, length, 1, check, 0, 1)

    def clear(self, handle: int) -> None:
        _ENTRY.pack_into(self._memory, self._entry(handle), 0, 0, 0, 0, 0, 0)

    def locate(self, handle: int, skip: int, length: int) -> int | None:
        """Where these bytes of a block are in the region, or None while the block is moving."""
        offset, size, _, check, _, live = _ENTRY.unpack_from(self._memory, self._entry(handle))
        if not live or skip + length > size:
            raise WireError(f"the reference to handle {handle} is not inside a live block")
        (found,) = _CHECK.unpack_from(self._memory, offset - BLOCK_PREFIX)
        return offset + skip if found == check else None

    def _entry(self, handle: int) -> int:
        if not 0 <= handle < self._count:
            raise WireError(f"there is no handle {handle}")
        return self._start + handle * _ENTRY.size


class References(Protocol):
    """A plugin's access to the arena. The kernel may leave a reference's zeros out."""

    def read(self, ref: Json, length: int) -> bytes:
        """The first `length` bytes of a block."""

    def write(self, ref: Json, skip: int, data: bytes) -> None:
        """Put `data` after the first `skip` bytes of a block."""

    def part(self, ref: Json, skip: int, length: int, flags: int) -> bytes:
        """A reference to part of a block. It is JSON, which is quicker to format than to dump."""


def references_of(memory: Memory, layout: Layout, wire: Wire) -> References:
    if wire is RELEASED:
        return _ByOffset(memory)
    return _ByHandle(memory, HandleTable(memory, layout.arena_offset))


class _ByOffset:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def read(self, ref: Json, length: int) -> bytes:
        start = ref["offset"]
        return bytes(self._memory[start : start + length])

    def write(self, ref: Json, skip: int, data: bytes) -> None:
        start = ref["offset"] + skip
        self._memory[start : start + len(data)] = data

    def part(self, ref: Json, skip: int, length: int, flags: int) -> bytes:
        values = (ref["offset"] + skip, length, ref.get("generation", 0), flags)
        return b'{"offset":%d,"length":%d,"generation":%d,"flags":%d}' % values


class _ByHandle:
    """The kernel may move a block at any moment, so a copy counts only if it then has not."""

    def __init__(self, memory: Memory, table: HandleTable) -> None:
        self._memory = memory
        self._table = table

    def read(self, ref: Json, length: int) -> bytes:
        while True:
            start = self._locate(ref, 0, length)
            data = bytes(self._memory[start : start + length])
            if self._locate(ref, 0, length) == start:
                return data

    def write(self, ref: Json, skip: int, data: bytes) -> None:
        while True:
            start = self._locate(ref, skip, len(data))
            self._memory[start : start + len(data)] = data
            if self._locate(ref, skip, len(data)) == start:
                return

    def part(self, ref: Json, skip: int, length: int, flags: int) -> bytes:
        values = (ref.get("handle", 0), ref.get("inner_offset", 0) + skip, length, flags)
        return b'{"handle":%d,"inner_offset":%d,"length":%d,"flags":%d}' % values

    def _locate(self, ref: Json, skip: int, length: int) -> int:
        handle = ref.get("handle", 0)
        for _ in range(_MOVE_ATTEMPTS):
            start = self._table.locate(handle, ref.get("inner_offset", 0) + skip, length)
            if start is not None:
                return start
            time.sleep(_MOVE_PAUSE)
        raise WireError(f"the block of handle {handle} does not match its entry")

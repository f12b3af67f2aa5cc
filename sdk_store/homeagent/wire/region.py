"""The shared region: its header, and the parts that it is cut into."""

import mmap
import struct
from typing import NamedTuple, TypedDict

from homeagent.wire import WireError
from homeagent.wire.handshake import RELEASED, Wire

MEMORY_FD = 3
WAKE_FD = 4
HEADER_SIZE = 64
# What follows the input in a call frame.
RESULT_ROOM = 64 << 10

FLAG_JSON = 1
FLAG_EXTRA_BLOCK = 2

Memory = mmap.mmap | bytearray

_MAGIC = 0x554D5352
_HEADER = struct.Struct("<IIQ7I")


class Ref(TypedDict):
    """A block of the arena, on the released wire."""

    offset: int
    length: int
    generation: int
    flags: int


class Layout(NamedTuple):
    generation: int
    size: int
    stage_offset: int
    stage_size: int
    ring_offset: int
    ring_size: int
    arena_offset: int
    arena_size: int

    @classmethod
    def plan(cls, stage_size: int, ring_size: int, arena_size: int) -> "Layout":
        ring = aligned(HEADER_SIZE + stage_size)
        arena = aligned(ring + ring_size)
        size = arena + arena_size
        return cls(0, size, HEADER_SIZE, stage_size, ring, ring_size, arena, arena_size)

    @classmethod
    def read(cls, memory: Memory, wire: Wire = RELEASED) -> "Layout":
        magic, version, *fields = _HEADER.unpack_from(memory)
        if (magic, version) != (_MAGIC, wire.region_version):
            raise WireError(f"unknown shared memory layout {magic:#x}, version {version}")
        return cls(*fields)

    def write(self, memory: Memory, wire: Wire = RELEASED) -> None:
        _HEADER.pack_into(memory, 0, _MAGIC, wire.region_version, *self)


def aligned(size: int) -> int:
    return (size + 7) & ~7

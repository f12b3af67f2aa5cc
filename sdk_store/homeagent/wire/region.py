"""The shared region: its header, and references to blocks of its arena."""

import mmap
import struct
from typing import NamedTuple, TypedDict

from homeagent.wire import WireError

MEMORY_FD = 3
WAKE_FD = 4
LAYOUT_VERSION = 1
HEADER_SIZE = 64
# What follows the input in a call frame.
RESULT_ROOM = 64 << 10

FLAG_JSON = 1
FLAG_EXTRA_BLOCK = 2
# `{key: reference}` ends every call, and is quicker to format than to serialise.
RESULT = b'{"%b":{"offset":%d,"length":%d,"generation":%d,"flags":%d}}'

Memory = mmap.mmap | bytearray

_MAGIC = 0x554D5352
_HEADER = struct.Struct("<IIQ7I")


class Ref(TypedDict):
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
    def read(cls, memory: Memory) -> "Layout":
        magic, version, *fields = _HEADER.unpack_from(memory)
        if (magic, version) != (_MAGIC, LAYOUT_VERSION):
            raise WireError(f"unknown shared memory layout {magic:#x}, version {version}")
        return cls(*fields)

    def write(self, memory: Memory) -> None:
        _HEADER.pack_into(memory, 0, _MAGIC, LAYOUT_VERSION, *self)


def aligned(size: int) -> int:
    return (size + 7) & ~7

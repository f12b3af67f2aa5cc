"""The event ring: one writer that never waits, and readers that may fall behind."""

import struct
from collections import deque
from collections.abc import Iterator
from typing import Literal, get_args

from homeagent.wire import WireError
from homeagent.wire.region import Memory

EventType = Literal[
    "raw_input",
    "agent_output",
    "agent_llm_chain",
    "tool_call",
    "reasoning",
    "stage",
    "system",
    "reasoning_delta",
    "content_delta",
    "skill_detected",
]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)
CAPACITY = 8192

_MAGIC, _VERSION = 0x48455654, 1
_HEADER = struct.Struct("<IIQI")
_SLOT = struct.Struct("<QIII12x")
PAYLOAD_START = _HEADER.size + CAPACITY * _SLOT.size


def _slot(start: int, sequence: int) -> int:
    return start + _HEADER.size + sequence % CAPACITY * _SLOT.size


class RingWriter:
    """Reuses the payload space, oldest first. An event whose space was taken loses its payload."""

    def __init__(self, memory: Memory, offset: int, size: int) -> None:
        self._memory, self._start, self._size = memory, offset, size
        self._count = 0
        self._cursor = PAYLOAD_START
        self._live: deque[tuple[int, int, int]] = deque()  # sequence, type, payload offset
        self._write_header()

    def publish(self, kind: EventType, payload: bytes) -> None:
        code, offset = EVENT_TYPES.index(kind), 0
        if self._live and self._live[0][0] <= self._count - CAPACITY:
            self._live.popleft()
        if 0 < len(payload) <= self._size - PAYLOAD_START:
            offset = self._reserve(len(payload))
            self._memory[self._start + offset : self._start + self._cursor] = payload
            self._live.append((self._count, code, offset))
        self._write_slot(self._count, code, offset, len(payload) if offset else 0)
        self._count += 1
        self._write_header()

    def _reserve(self, length: int) -> int:
        if self._cursor + length > self._size:
            self._evict(self._cursor, self._size)
            self._cursor = PAYLOAD_START
        offset = self._cursor
        self._cursor += length
        self._evict(offset, self._cursor)
        return offset

    def _evict(self, start: int, end: int) -> None:
        while self._live and start <= self._live[0][2] < end:
            sequence, code, _ = self._live.popleft()
            self._write_slot(sequence, code, 0, 0)

    def _write_slot(self, sequence: int, code: int, offset: int, length: int) -> None:
        self._put(_slot(self._start, sequence), _SLOT.pack(sequence, code, offset, length))

    def _write_header(self) -> None:
        self._put(self._start, _HEADER.pack(_MAGIC, _VERSION, self._count, CAPACITY))

    def _put(self, at: int, data: bytes) -> None:
        # `pack_into` zeroes its target first, which a reader could see.
        self._memory[at : at + len(data)] = data


class RingReader:
    """Reads the events that are written after it is made."""

    def __init__(self, memory: Memory, offset: int) -> None:
        self._memory, self._start = memory, offset
        self._next = self._written()

    def drain(self) -> Iterator[tuple[EventType, bytes]]:
        """Yield each new event's type and payload, which is empty if it was lost."""
        memory, written = self._memory, self._written()
        self._next = max(self._next, written - CAPACITY)
        while self._next < written:
            sequence, at = self._next, _slot(self._start, self._next)
            self._next += 1
            slot = _SLOT.unpack_from(memory, at)
            found, code, offset, length = slot
            if found != sequence or code >= len(EVENT_TYPES):
                continue
            payload = bytes(memory[self._start + offset : self._start + offset + length])
            intact = offset and _SLOT.unpack_from(memory, at) == slot
            yield EVENT_TYPES[code], payload if intact else b""

    def _written(self) -> int:
        magic, version, count, _ = _HEADER.unpack_from(self._memory, self._start)
        if (magic, version) != (_MAGIC, _VERSION):
            raise WireError("the event ring's header is damaged")
        return int(count)

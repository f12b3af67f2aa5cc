"""The stage segment: the fields of a turn that stage handlers read and change."""

import struct
from collections.abc import Mapping
from typing import Any, Literal, get_args

from homeagent.wire import WireError, frames
from homeagent.wire.region import Memory

Stage = Literal[
    "on_input",
    "pre_action",
    "post_action",
    "before_toolcall",
    "after_toolcall",
    "before_output",
    "after_output",
]
STAGES: tuple[Stage, ...] = get_args(Stage)

TEXT_FIELDS = (
    "raw_message",
    "user_id",
    "group_id",
    "llm_text",
    "reasoning_content",
    "final_text",
    "response",
    "phase",
)
JSON_FIELDS = ("context_msgs", "tool_calls", "tool_results", "memory", "token_usage", "errors")
READ_ONLY_FIELDS = ("media_blocks", "media_type", "input_source", "output_channel")
FIELDS = (*TEXT_FIELDS, *JSON_FIELDS, *READ_ONLY_FIELDS)

_MAGIC, _VERSION = 0x48415348, 1
_HEADER = struct.Struct("<6IQ")
_PAIR = struct.Struct("<II")
_TABLE = 64
_NO_MEMORY = _TABLE + len(FIELDS) * _PAIR.size
_RESPONSE_SET = _NO_MEMORY + 1
_DATA = _NO_MEMORY + 8


def concerns_own_tool(stage: str, fields: Mapping[str, Any], plugin: str) -> bool:
    """Whether a handler that is scoped to the plugin's own tools should run."""
    field = {"before_toolcall": "tool_calls", "after_toolcall": "tool_results"}.get(stage)
    if field is None:
        return True
    records = fields.get(field)
    return bool(records and records[0].get("plugin") == plugin)


class StageSegment:
    def __init__(self, memory: Memory, offset: int, size: int) -> None:
        self._memory = memory
        self._start = offset
        self._capacity = size - _DATA

    def reset(self) -> None:
        self._memory[self._start : self._start + _DATA] = bytes(_DATA)
        self._write_header(used=0, sequence=0)

    @property
    def sequence(self) -> int:
        return self._read_header()[1]

    def read(self) -> dict[str, Any]:
        """The fields that are set, and the `no_memory` flag."""
        self._read_header()
        memory, start = self._memory, self._start
        fields: dict[str, Any] = {"no_memory": bool(memory[start + _NO_MEMORY])}
        table = _PAIR.iter_unpack(memory[start + _TABLE : start + _NO_MEMORY])
        for name, (offset, length) in zip(FIELDS, table, strict=True):
            if offset + length > self._capacity:
                raise WireError(f"the stage field {name} is outside its segment")
            is_set = memory[start + _RESPONSE_SET] if name == "response" else offset or length
            data = bytes(memory[start + _DATA + offset : start + _DATA + offset + length])
            if is_set and name in TEXT_FIELDS:
                fields[name] = data.decode("utf-8", "replace")
            elif data and is_set:
                fields[name] = _decode(name, data)
        return fields

    def write(self, changes: Mapping[str, Any]) -> None:
        """Append all of the changed fields or, if they do not fit, none."""
        if not changes:
            return
        used, sequence = self._read_header()
        used = used or 1
        encoded = {name: _encode(name, changes[name]) for name in FIELDS if name in changes}
        needed = sum(map(len, encoded.values()))
        if used + needed > self._capacity:
            raise WireError(f"no room in the stage segment for {needed} more bytes")
        memory, start = self._memory, self._start
        for name, data in encoded.items():
            memory[start + _DATA + used : start + _DATA + used + len(data)] = data
            pair = start + _TABLE + FIELDS.index(name) * _PAIR.size
            _PAIR.pack_into(memory, pair, used if data else 1, len(data))
            used += len(data)
        if "response" in changes:
            memory[start + _RESPONSE_SET] = 1
        if "no_memory" in changes:
            memory[start + _NO_MEMORY] = bool(changes["no_memory"])
        self._write_header(used, sequence + 1)

    def _read_header(self) -> tuple[int, int]:
        magic, version, _, _, used, _, sequence = _HEADER.unpack_from(self._memory, self._start)
        if (magic, version) != (_MAGIC, _VERSION):
            raise WireError("the stage segment's header is damaged")
        return used, sequence

    def _write_header(self, used: int, sequence: int) -> None:
        header = (_MAGIC, _VERSION, _DATA, self._capacity, used, _TABLE, sequence % 2**64)
        _HEADER.pack_into(self._memory, self._start, *header)


def _encode(name: str, value: Any) -> bytes:
    if name not in TEXT_FIELDS:
        return frames.dumps(value)
    if not isinstance(value, str):
        raise WireError(f"the stage field {name} takes text, not {type(value).__name__}")
    return value.encode("utf-8", "replace")


def _decode(name: str, data: bytes) -> Any:
    try:
        return frames.loads(data)
    except (ValueError, RecursionError):
        raise WireError(f"the stage field {name} is not JSON") from None

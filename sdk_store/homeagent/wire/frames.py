"""The control plane: one JSON object on each line."""

import json
from collections.abc import Callable
from typing import Any

from homeagent.wire import WireError

MAX_FRAME = 1 << 20

Json = dict[str, Any]

_encode = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")
).encode
_decode = json.JSONDecoder().raw_decode


class Encoded(bytes):
    """A result that is already JSON."""


class FrameTooLargeError(WireError):
    def __init__(self) -> None:
        super().__init__(f"a frame must be under {MAX_FRAME >> 20} MiB")


def dumps(value: Any) -> bytes:
    return value if type(value) is Encoded else _encode(value).encode("utf-8", "replace")


def loads(data: bytes) -> Any:
    text = data.strip().decode()
    value, end = _decode(text)
    if end != len(text):
        raise ValueError(f"extra data at {end}")
    return value


def encode(frame: Json, dumps: Callable[[Any], bytes] = dumps) -> bytes:
    line = dumps(frame) + b"\n"
    if len(line) >= MAX_FRAME:
        raise FrameTooLargeError
    return line


def answer(request_id: int, result: Any) -> Json:
    return {"id": request_id} if result is None else {"id": request_id, "result": result}


def text_result(text: str) -> Encoded:
    """The usual result of a tool. A lone string takes a much shorter path through `json`."""
    return Encoded(b'{"content":%b}' % _encode(text).encode("utf-8", "replace"))


def encode_answer(request_id: int, result: Any) -> bytes:
    if type(result) is Encoded:
        return b'{"id":%d,"result":%b}\n' % (request_id, result)
    return encode(answer(request_id, result))


def shortened(text: str, length: int = 80) -> str:
    """For quoting in an error. By the ellipsis, the runtime finds what is left of a secret."""
    return text if len(text) <= length else f"{text[:length]}…"


def failure(request_id: int, message: str) -> Json:
    # An empty error would read as success, and a huge one would not fit the line.
    return {"id": request_id, "error": message[:65536] or "failed"}


class FrameReader:
    """Cuts a stream into frames. A line that is not a frame comes out as its bytes."""

    def __init__(self, loads: Callable[[bytes], Any] = loads) -> None:
        self._loads = loads
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[Json | bytes]:
        *lines, rest = data.split(b"\n")
        if self._partial and lines:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        if len(self._partial) >= MAX_FRAME:
            raise FrameTooLargeError
        return list(map(self._parse, lines))

    def _parse(self, line: bytes) -> Json | bytes:
        if len(line) >= MAX_FRAME:
            raise FrameTooLargeError
        try:
            frame = self._loads(line)
        except (ValueError, RecursionError):
            return line
        if type(frame) is not dict or type(frame.get("id", 0)) is not int:
            return line
        if "method" in frame:
            return frame if type(frame["method"]) is str else line
        return frame if "id" in frame else line

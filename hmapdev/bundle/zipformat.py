"""Lay out a ZIP archive from data that is already compressed, which `zipfile` cannot take."""

import os
import struct
import time
from collections.abc import Sequence

from hmapdev.base.errors import HmapError
from hmapdev.bundle.compression import Blob

Pieces = list[bytes | memoryview]

_SHARED = struct.Struct("<HHHIIIIHH")  # What a local and a central header have in common.
_CENTRAL_TAIL = struct.Struct("<HHHII")
_END = struct.Struct("<4sHHHHIIH")
_END64 = struct.Struct("<4sQHHIIQQQQ")
_END64_LOCATOR = struct.Struct("<4sIQI")
_VERSION, _VERSION64, _UNIX, _UTF8_NAME = 20, 45, 3, 0x800
_STORED, _DEFLATED = 0, 8
_CENTRAL_HEAD = b"PK\1\2" + bytes([_VERSION, _UNIX])
_EARLIEST, _LATEST = 315_532_800, 4_354_819_198  # 1980 and 2107


def timestamp() -> int:
    """The MS-DOS date and time for every entry: `SOURCE_DATE_EPOCH`, or the earliest there is."""
    text = os.environ.get("SOURCE_DATE_EPOCH") or "0"
    try:
        seconds = int(text)
    except ValueError:
        raise HmapError(f"SOURCE_DATE_EPOCH must be a number of seconds, not {text!r}") from None
    year, month, day, hour, minute, second = time.gmtime(min(max(seconds, _EARLIEST), _LATEST))[:6]
    return (year - 1980) << 25 | month << 21 | day << 16 | hour << 11 | minute << 5 | second // 2


def layout(files: Sequence[tuple[str, bool, Blob]], moment: int) -> Pieces:
    """The archive's pieces, from each file's name, execute bit and content."""
    pieces: Pieces = []
    directory: list[bytes] = []
    offset = 0
    for text, executable, (_, crc, size, payload) in files:
        name = text.encode()
        method = _DEFLATED if len(payload) < size else _STORED
        shared = _SHARED.pack(
            _VERSION, _UTF8_NAME, method, moment, crc, len(payload), size, len(name), 0
        )
        mode = 0o100755 if executable else 0o100644
        directory += _CENTRAL_HEAD, shared, _CENTRAL_TAIL.pack(0, 0, 0, mode << 16, offset), name
        header = b"PK\3\4" + shared + name
        pieces += header, payload
        offset += len(header) + len(payload)
    central = b"".join(directory)
    return [*pieces, central, _end(len(files), len(central), offset)]


def _end(count: int, size: int, offset: int) -> bytes:
    short = min(count, 0xFFFF)
    end = _END.pack(b"PK\5\6", 0, 0, short, short, size, offset, 0)
    if count < 0xFFFF:
        return end
    rest = _END64.size - 12
    end64 = _END64.pack(b"PK\6\6", rest, _VERSION64, _VERSION64, 0, 0, count, count, size, offset)
    return end64 + _END64_LOCATOR.pack(b"PK\6\7", 0, offset + size, 1) + end

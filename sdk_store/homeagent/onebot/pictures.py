"""The bytes of a message's pictures, where they are at hand."""

import base64
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from homeagent.onebot import inline
from homeagent.wire.frames import Json
from homeagent.wire.records import Block


def inline_content(data: Json) -> bytes:
    """Empty unless the segment carries its file as base64."""
    file = str(data.get("file"))
    with suppress(ValueError):
        if prefix := inline.ANY_PREFIX.match(file):
            return base64.b64decode(file[prefix.end() :])
    return b""


def local_content(data: Json) -> bytes:
    """Empty unless the segment names a file here. The sender must have the right to read it."""
    file = str(data.get("file"))
    path = Path(unquote(file.removeprefix("file://")) if file.startswith("file://") else file)
    with suppress(OSError, ValueError):
        if path.is_absolute():
            return path.read_bytes()
    return b""


def picture_blocks(segments: list[Json]) -> list[Block]:
    """For a plugin's process to show beside a tool's result."""
    pictures = (item["data"] for item in segments if item["type"] in ("image", "emoji"))
    contents = (inline_content(data) or local_content(data) for data in pictures)
    return [inline.picture_block(base64.b64encode(each).decode()) for each in contents if each]

"""Files that a segment carries in itself, as base64."""

import binascii
import hashlib
import re

from homeagent.wire.frames import Json
from homeagent.wire.records import Block

PREFIX = "base64://"
ANY_PREFIX = re.compile(r"base64://|data:[^,]{0,200};base64,", re.IGNORECASE)

# By the base64 of a file's first three bytes.
_PICTURE_TYPES = {"/9j/": "image/jpeg", "R0lG": "image/gif", "UklG": "image/webp"}


def content(data: Json) -> str:
    """The base64 in a segment's data, if its file is given that way."""
    file = data.get("file")
    return file.removeprefix(PREFIX) if isinstance(file, str) and file.startswith(PREFIX) else ""


def digest(encoded: str) -> str:
    """The SHA-256 of the bytes, or nothing if this is not base64."""
    try:
        return hashlib.sha256(binascii.a2b_base64(encoded)).hexdigest()
    except ValueError:
        return ""


def picture_type(picture: bytes) -> str:
    return _type_of(binascii.b2a_base64(picture[:3]).decode())


def picture_block(encoded: str) -> Block:
    """A picture's base64, as a model takes it."""
    return Block(type="image_url", image_url={"url": f"data:{_type_of(encoded)};base64,{encoded}"})


def _type_of(encoded: str) -> str:
    return _PICTURE_TYPES.get(encoded[:4], "image/png")

"""Read a text file that a person saved."""

import json

from hmapdev.base.errors import HmapError


def decode_text(data: bytes, source: object) -> str:
    """UTF-8 or UTF-16, with or without a BOM, and any line ends. `source` names it in errors."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise HmapError(
            "the text is not UTF-8", file=source, line=line, hint="Save the file as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_loosely(data: bytes) -> str:
    """For files where only some of the text matters. What cannot be read becomes U+FFFD."""
    return data.decode(json.detect_encoding(data), "replace")

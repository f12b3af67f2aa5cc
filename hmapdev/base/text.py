"""Read a text file that a person saved: as UTF-8, unless a byte order mark says UTF-16."""

import codecs

from hmapdev.base.errors import HmapError

_ENCODINGS = {
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
    b"": "utf-8",
}


def decode_text(data: bytes, source: object) -> str:
    """With Unix line ends. `source` names the file in errors."""
    return decode_as_saved(data, source, "strict").replace("\r\n", "\n").replace("\r", "\n")


def decode_as_saved(data: bytes, source: object, errors: str = "surrogateescape") -> str:
    """For a file to be edited, or whose comments may be in another encoding."""
    mark = _mark_of(data)
    try:
        text = data.removeprefix(mark).decode(_ENCODINGS[mark], errors)
    except UnicodeDecodeError as error:
        raise not_utf8(source, error.object.count(b"\n", 0, error.start) + 1) from None
    # UTF-16 without its mark, and UTF-32, are full of these.
    if "\0" in text:
        raise not_utf8(source, text.count("\n", 0, text.index("\0")) + 1)
    return text


def encode_like(text: str, saved: bytes) -> bytes:
    """The reverse of `decode_as_saved`."""
    mark = _mark_of(saved)
    return mark + text.encode(_ENCODINGS[mark], "surrogateescape")


def not_utf8(source: object, line: int) -> HmapError:
    return HmapError(
        "the text is not UTF-8", file=source, line=line, hint="Save the file as UTF-8."
    )


def _mark_of(data: bytes) -> bytes:
    return next(filter(data.startswith, _ENCODINGS))

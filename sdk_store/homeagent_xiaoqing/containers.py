"""Where an image file ends by its own structure. Decoders ignore whatever follows that."""

import re

# Not a stuffed byte, a restart or padding.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")


def is_whole(image_format: str, data: bytes) -> bool:
    """Whether the container ends exactly where `data` does."""
    ends = {"BMP": _bmp_end, "GIF": _gif_end, "JPEG": _jpeg_end, "PNG": _png_end, "WEBP": _webp_end}
    try:
        return ends[image_format](data) == len(data)
    except IndexError:
        return False


def _bmp_end(data: bytes) -> int:
    return int.from_bytes(data[2:6], "little")


def _webp_end(data: bytes) -> int:
    return 8 + int.from_bytes(data[4:8], "little")


def _png_end(data: bytes) -> int:
    position = 8
    while position < len(data):
        kind = data[position + 4 : position + 8]
        position += 12 + int.from_bytes(data[position : position + 4], "big")
        if kind == b"IEND":
            return position
    return 0


def _jpeg_end(data: bytes) -> int:
    position = 2
    while marker := _JPEG_MARKER.search(data, position):
        position = marker.end()
        if marker[0] == b"\xff\xd9":
            return position
        position += int.from_bytes(data[position : position + 2], "big")
    return 0


def _gif_end(data: bytes) -> int:
    def palette_size(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    position = 13 + palette_size(data[10])
    while (kind := data[position]) in b"!,":
        position += 2 if kind == ord("!") else 11 + palette_size(data[position + 9])
        while data[position]:
            position += 1 + data[position]
        position += 1
    return position + 1 if kind == ord(";") else 0

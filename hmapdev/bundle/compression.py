"""Turn a file's content into what a ZIP archive stores."""

from typing import NamedTuple

import deflate

# The lowest level at which a bundle of source and libraries is about the size that Go makes it.
LEVEL = 4
# Everything that decides the compressed bytes, besides the content.
RECIPE = f"libdeflate {deflate.__version__}, level {LEVEL}, sampling 2"

# Below this, a file's headers in the archive outweigh what compressing it could save.
_COMPRESSED_FROM = 256
_SAMPLED_FROM = 32 << 10
_SAMPLE_PIECE = 512


class Blob(NamedTuple):
    """`payload` is deflated if it is shorter than `size`, and otherwise the content itself."""

    sha256: str
    crc: int
    size: int
    payload: bytes | memoryview


def compress(data: bytes, sha256: str) -> Blob:
    payload: bytes | memoryview = data
    if len(data) >= _COMPRESSED_FROM and not _looks_compressed(data):
        deflated = deflate.deflate_compress(data, LEVEL)
        if len(deflated) < len(data):
            payload = memoryview(deflated)
    return Blob(sha256, deflate.crc32(data), len(data), payload)


def _looks_compressed(data: bytes) -> bool:
    """Try pieces from all over the file, since a suffix or a header can mislead."""
    if len(data) < _SAMPLED_FROM:
        return False
    starts = range(_SAMPLE_PIECE, len(data), max(8 << 10, len(data) // 64))
    sample = b"".join(data[start : start + _SAMPLE_PIECE] for start in starts)
    return len(deflate.deflate_compress(sample, 1)) > 0.98 * len(sample)

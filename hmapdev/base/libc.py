"""Call the C library, for the parts of Linux that Python does not offer."""

import ctypes
import os
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def call(
    function: str, *arguments: int | bytes | None, purpose: str = "confine the process"
) -> int:
    # These functions take any arguments, so ctypes cannot know that they are all a word wide.
    widened = [ctypes.c_long(item) if isinstance(item, int) else item for item in arguments]
    result: int = getattr(_library(), function)(*widened)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"cannot {purpose}: {os.strerror(code)}")
    return result


def give_back_large_blocks() -> None:
    """Left alone, glibc keeps megabytes for each thread that has ever unpacked a large file."""
    if hasattr(_library(), "mallopt"):
        _library().mallopt(_MMAP_THRESHOLD, 1 << 20)
        _library().mallopt(_TRIM_THRESHOLD, 1 << 20)

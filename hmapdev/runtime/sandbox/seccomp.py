"""Forbid setting another process's resource limits, which Landlock allows and which can end it."""

import ctypes
import errno
import struct

from hmapdev.base import libc

_SET_SECCOMP, _FILTER_MODE = 22, 2
# For each kind of program, Linux's code for it and its number for `prlimit64`.
_PRLIMIT_CALLS = (
    (0xC000003E, 302),  # x86-64
    (0xC000003E, 0x40000000 + 302),  # x32
    (0x40000003, 340),  # 32-bit x86
    (0xC00000B7, 261),  # 64-bit ARM
    (0x40000028, 369),  # 32-bit ARM
    (0xC00000F3, 261),  # 64-bit RISC-V
    (0xC0000102, 261),  # 64-bit LoongArch
)

# A filter is a program in classic BPF. It reads a call 32 bits at a time, at these offsets.
_NUMBER, _ARCHITECTURE, _PID, _NEW_LIMIT_LOW, _NEW_LIMIT_HIGH = 0, 4, 16, 32, 36
_LOAD, _SKIP_BY_EQUALITY, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM


def forbid_limiting_others() -> None:
    """For this thread, and all that it starts."""
    steps = [step for call in _PRLIMIT_CALLS for step in _refusal(*call)]
    steps.append(_step(_RETURN, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc.call("prctl", _SET_SECCOMP, _FILTER_MODE, program, 0, 0)


def _refusal(architecture: int, number: int) -> list[bytes]:
    """Refuse this call if it names a process and gives a new limit. Any other skips to the end."""
    return [
        _step(_LOAD, _ARCHITECTURE),
        _step(_SKIP_BY_EQUALITY, architecture, otherwise=9),
        _step(_LOAD, _NUMBER),
        _step(_SKIP_BY_EQUALITY, number, otherwise=7),
        _step(_LOAD, _PID),
        _step(_SKIP_BY_EQUALITY, 0, if_equal=5),
        _step(_LOAD, _NEW_LIMIT_LOW),
        _step(_SKIP_BY_EQUALITY, 0, otherwise=2),
        _step(_LOAD, _NEW_LIMIT_HIGH),
        _step(_SKIP_BY_EQUALITY, 0, if_equal=1),
        _step(_RETURN, _REFUSE),
    ]


def _step(operation: int, value: int, *, if_equal: int = 0, otherwise: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, if_equal, otherwise, value)

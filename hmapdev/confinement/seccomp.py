"""Linux's way for an ordinary process to have its system calls refused, or put to another."""

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Iterable
from typing import NamedTuple

from hmapdev.base import libc

ALLOW, ASK = 0x7FFF0000, 0x7FC00000
_FAIL = 0x00050000
REFUSE, DENY, ABSENT = _FAIL | errno.EPERM, _FAIL | errno.EACCES, _FAIL | errno.ENOSYS
NEW_LISTENER = 1 << 3

_FILTER_MODE, _WAIT_KILLABLY = 1, 1 << 5
# Linux's code for each processor.
_PROCESSORS = {
    "x86_64": 0xC000003E,
    "aarch64": 0xC00000B7,
    "riscv64": 0xC00000F3,
    "loongarch64": 0xC0000102,
}
# A call's number on x86-64, and on the others if they have it.
_NUMBERS = {
    "add_key": (248, 217),
    "chmod": (90, None),
    "chown": (92, None),
    "connect": (42, 203),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "fcntl": (72, 25),
    "file_setattr": (469, 469),
    "fremovexattr": (199, 16),
    "fsetxattr": (190, 7),
    "futimesat": (261, None),
    "io_uring_setup": (425, 425),
    "ioctl": (16, 29),
    "ioprio_set": (251, 30),
    "keyctl": (250, 219),
    "kill": (62, 129),
    "lchown": (94, None),
    "lremovexattr": (198, 15),
    "lsetxattr": (189, 6),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "msgctl": (71, 187),
    "msgget": (68, 186),
    "msgrcv": (70, 188),
    "msgsnd": (69, 189),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "pidfd_send_signal": (424, 424),
    "prlimit64": (302, 261),
    "removexattr": (197, 14),
    "removexattrat": (466, 466),
    "request_key": (249, 218),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "sched_setaffinity": (203, 122),
    "sched_setattr": (314, 274),
    "sched_setparam": (142, 118),
    "sched_setscheduler": (144, 119),
    "seccomp": (317, 277),
    "semctl": (66, 191),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "setpriority": (141, 140),
    "setrlimit": (160, 164),
    "setxattr": (188, 5),
    "setxattrat": (463, 463),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "shmget": (29, 194),
    "tgkill": (234, 131),
    "tkill": (200, 130),
    "truncate": (76, 45),
    "utime": (132, None),
    "utimensat": (280, 88),
    "utimes": (235, None),
}
_MACHINE = os.uname().machine if sys.platform == "linux" and sys.maxsize > 1 << 32 else ""
_HERE = {name: numbers[_MACHINE != "x86_64"] for name, numbers in _NUMBERS.items()}
NAMES = {number: name for name, number in _HERE.items()}

# A filter is a program in classic BPF. It reads a call 32 bits at a time, at these offsets.
_NUMBER, _PROCESSOR, _ARGUMENTS = 0, 4, 16
_LOAD, _AND, _SKIP_BY_EQUALITY, _SKIP_BY_BITS, _RETURN = 0x20, 0x54, 0x15, 0x45, 0x06
_X32 = 1 << 30


class Argument(NamedTuple):
    """A test of half of an argument. The low half is all that Linux reads of an `int`."""

    position: int
    value: int
    equal: bool = True
    mask: int = 0xFFFFFFFF
    high: bool = False


class Case(NamedTuple):
    call: str
    action: int
    tests: tuple[Argument, ...] = ()


def compile_filter(cases: Iterable[Case]) -> bytes:
    """The first case that fits a call decides, and a call that none fits is allowed."""
    steps = [
        # A 32-bit program numbers its calls in another way, which would slip past the cases.
        _step(_LOAD, _PROCESSOR),
        _step(_SKIP_BY_EQUALITY, _PROCESSORS.get(_MACHINE, 0), otherwise=2),
        _step(_LOAD, _NUMBER),
        _step(_SKIP_BY_BITS, _X32, otherwise=1),
        _step(_RETURN, ABSENT),
    ]
    for call, action, tests in cases:
        if (number := _HERE[call]) is not None:
            body = [_step(_RETURN, action)]
            for test in tests:
                skips = (0, len(body)) if test.equal else (len(body), 0)
                body[:0] = [
                    _step(_LOAD, _ARGUMENTS + 8 * test.position + 4 * test.high),
                    _step(_AND, test.mask),
                    _step(_SKIP_BY_EQUALITY, test.value, *skips),
                ]
            steps += [_step(_LOAD, _NUMBER), _step(_SKIP_BY_EQUALITY, number, 0, len(body)), *body]
    return b"".join([*steps, _step(_RETURN, ALLOW)])


def filter_thread(code: bytes, *, listen: bool) -> int:
    """It holds for all that the thread starts. With `listen`, gives the descriptor to answer."""
    if _MACHINE not in _PROCESSORS:
        raise OSError(errno.ENOSYS, "the numbers of this processor's calls are unknown")
    steps = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(steps))

    def install(flags: int) -> int:
        return libc.call("syscall", _HERE["seccomp"], _FILTER_MODE, flags, program)

    if not listen:
        return install(0)
    try:
        return install(NEW_LISTENER | _WAIT_KILLABLY)
    except OSError:  # Before Linux 5.19.
        return install(NEW_LISTENER)


def _step(operation: int, value: int, if_so: int = 0, otherwise: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, if_so, otherwise, value)

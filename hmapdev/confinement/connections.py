"""Connect a confined process's socket for it, where Landlock is too old to guard socket files.

Whatever listens on the user's sockets, such as Docker or systemd, would act for it. Every kind of
socket comes here: were the process let go on by itself, it could swap one after the check.
"""

import errno
import os
import socket
import struct
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

from hmapdev.base import libc
from hmapdev.confinement.changes import AT_CWD, Caller, as_int, failure, may_write
from hmapdev.confinement.landlock import Rule

# These system calls have the same numbers on every processor.
_OPEN_PROCESS, _COPY_DESCRIPTOR = 434, 438
_LONGEST_ADDRESS = 128
_UNIX = struct.pack("=H", socket.AF_UNIX)


@cache
def can_connect_for_others() -> bool:
    """A container may forbid it, as Docker's does."""
    try:
        with ExitStack() as stack:
            process = _kept(stack, _OPEN_PROCESS, os.getpid(), 0)
            _kept(stack, _COPY_DESCRIPTOR, process, process, 0)
    except OSError:
        return False
    return True


def connect(
    arguments: Sequence[int], caller: Caller, rules: Sequence[Rule], stack: ExitStack
) -> None:
    """This blocks for as long as the caller's own call would."""
    if not 0 <= (size := as_int(arguments[2])) <= _LONGEST_ADDRESS:
        raise failure(errno.EINVAL)
    process = _kept(stack, _OPEN_PROCESS, caller.process_id(), 0)
    # After that, since a read succeeds only while the number is still the caller's.
    address = caller.read(arguments[1], size)
    copy = _kept(stack, _COPY_DESCRIPTOR, process, as_int(arguments[0]), 0)
    if address.startswith(_UNIX):
        path = address.removeprefix(_UNIX).partition(b"\0")[0]
        if not path:  # Nothing says whose an abstract socket is.
            raise failure(errno.EPERM)
        file = caller.open_path(AT_CWD, path, follow=True)
        if not may_write(file, rules):
            raise failure(errno.EACCES)
        address = _UNIX + b"/proc/self/fd/%d" % file
    libc.call("connect", copy, address, len(address))


def _kept(stack: ExitStack, number: int, *arguments: int) -> int:
    descriptor = libc.call("syscall", number, *arguments)
    stack.callback(os.close, descriptor)
    return descriptor

"""Change a file's mode, owner, times, attributes or flags for a confined process, if it may.

The file is opened once, judged, and changed through that descriptor. Were the process let go on
by itself, it could swap the path or a link after the check.
"""

import ctypes
import errno
import fcntl
import os
import re
import stat
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Literal, NamedTuple

from hmapdev.base import libc
from hmapdev.confinement.landlock import Rule
from hmapdev.confinement.system import is_within

# The two requests of `ioctl` that `chattr` makes, and the size of what each points to.
FLAG_REQUESTS = {0x40086602: 4, 0x401C5820: 28}

AT_CWD, _NO_FOLLOW, _EMPTY_PATH = -100, 0x100, 0x1000
_LONGEST_PATH, _LARGEST_ATTRIBUTE = 4096, 1 << 16
# The C library changes a link's mode by such a name, which means another folder to us.
_OWN_FOLDER = re.compile(rb"\A(/proc/(thread-)?self|/dev(?=/fd/))/")


def failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def as_int(argument: int) -> int:
    return ctypes.c_int(argument).value


class Caller:
    """A thread that waits in a system call."""

    def __init__(self, pid: int, stack: ExitStack) -> None:
        self._pid, self._stack = pid, stack
        self._folder = self._open(b"/proc/%d" % pid, os.O_PATH)
        self._memory = self._open(b"mem", os.O_RDONLY, self._folder)

    def read(self, address: int, size: int) -> bytes:
        if len(data := self._read_up_to(address, size)) < size:
            raise failure(errno.EFAULT)
        return data

    def text(self, address: int) -> bytes:
        text, end, _ = self._read_up_to(address, _LONGEST_PATH).partition(b"\0")
        if not end:
            raise failure(errno.ENAMETOOLONG if len(text) == _LONGEST_PATH else errno.EFAULT)
        return text

    def process_id(self) -> int:
        status = os.read(self._open(b"status", os.O_RDONLY, self._folder), 4096)
        return int(status.partition(b"\nTgid:")[2].split()[0])

    def open_descriptor(self, number: int) -> int:
        name = b"cwd" if number == AT_CWD else b"fd/%d" % number
        try:
            return self._open(name, os.O_PATH, self._folder)
        except FileNotFoundError:
            raise failure(errno.EBADF) from None

    def open_path(self, start: int, path: bytes, *, follow: bool) -> int:
        folder = None if path.startswith(b"/") else self.open_descriptor(start)
        path = _OWN_FOLDER.sub(b"/proc/%d/" % self._pid, path)
        return self._open(path, os.O_PATH if follow else os.O_PATH | os.O_NOFOLLOW, folder)

    def _read_up_to(self, address: int, size: int) -> bytes:
        try:
            return os.pread(self._memory, size, address)
        except (OSError, OverflowError):
            return b""

    def _open(self, path: bytes, flags: int, folder: int | None = None) -> int:
        descriptor = os.open(path, flags, dir_fd=folder)
        self._stack.callback(os.close, descriptor)
        return descriptor


def _set_mode(file: bytes, _: Caller, values: Sequence[int]) -> None:
    # Whoever ran such a file would act as the runtime's user, and be in no sandbox.
    dropped = 0 if os.path.isdir(file) else stat.S_ISUID | stat.S_ISGID
    os.chmod(file, stat.S_IMODE(values[0] & 0xFFFF) & ~dropped)


def _set_owner(file: bytes, _: Caller, values: Sequence[int]) -> None:
    libc.call("chown", file, as_int(values[0]), as_int(values[1]))


def _set_seconds(file: bytes, caller: Caller, values: Sequence[int]) -> None:
    libc.call("utime", file, caller.read(values[0], 16) if values[0] else None)


def _set_microseconds(file: bytes, caller: Caller, values: Sequence[int]) -> None:
    libc.call("utimes", file, caller.read(values[0], 32) if values[0] else None)


def _set_nanoseconds(file: bytes, caller: Caller, values: Sequence[int]) -> None:
    libc.call("utimensat", AT_CWD, file, caller.read(values[0], 32) if values[0] else None, 0)


def _set_attribute(file: bytes, caller: Caller, values: Sequence[int]) -> None:
    name, value, size, flags = values[:4]
    if size > _LARGEST_ATTRIBUTE:
        raise failure(errno.E2BIG)
    os.setxattr(file, caller.text(name), caller.read(value, size), as_int(flags))


def _remove_attribute(file: bytes, caller: Caller, values: Sequence[int]) -> None:
    os.removexattr(file, caller.text(values[0]))


def _set_flags(file: bytes, caller: Caller, values: Sequence[int]) -> None:
    request = as_int(values[0])
    descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK)
    try:
        fcntl.ioctl(descriptor, request, caller.read(values[1], FLAG_REQUESTS[request]))
    finally:
        os.close(descriptor)


def _set_size(file: bytes, _: Caller, values: Sequence[int]) -> None:
    libc.call("truncate", file, values[0])


class Change(NamedTuple):
    # It is given the arguments that follow those which name the file.
    make: Callable[[bytes, Caller, Sequence[int]], None]
    # "link" is a path whose last link is not followed. "at" is a folder's descriptor and a path.
    named_by: Literal["path", "link", "descriptor", "at"]
    flags_position: int = 0


CHANGES = {
    "chmod": Change(_set_mode, "path"),
    "fchmod": Change(_set_mode, "descriptor"),
    "fchmodat": Change(_set_mode, "at"),
    "fchmodat2": Change(_set_mode, "at", 3),
    "chown": Change(_set_owner, "path"),
    "lchown": Change(_set_owner, "link"),
    "fchown": Change(_set_owner, "descriptor"),
    "fchownat": Change(_set_owner, "at", 4),
    "utime": Change(_set_seconds, "path"),
    "utimes": Change(_set_microseconds, "path"),
    "futimesat": Change(_set_microseconds, "at"),
    "utimensat": Change(_set_nanoseconds, "at", 3),
    "setxattr": Change(_set_attribute, "path"),
    "lsetxattr": Change(_set_attribute, "link"),
    "fsetxattr": Change(_set_attribute, "descriptor"),
    "removexattr": Change(_remove_attribute, "path"),
    "lremovexattr": Change(_remove_attribute, "link"),
    "fremovexattr": Change(_remove_attribute, "descriptor"),
    "ioctl": Change(_set_flags, "descriptor"),
    "truncate": Change(_set_size, "path"),
}


def carry_out(call: str, arguments: Sequence[int], caller: Caller, rules: Sequence[Rule]) -> None:
    make, named_by, flags_position = CHANGES[call]
    flags = arguments[flags_position] if flags_position else 0
    start, path = as_int(arguments[0]), None
    if named_by in ("path", "link"):
        start, path = AT_CWD, caller.text(arguments[0])
    elif named_by == "at" and (arguments[1] or call not in ("utimensat", "futimesat")):
        path = caller.text(arguments[1])
    if path is None or (not path and flags & _EMPTY_PATH):
        descriptor = caller.open_descriptor(start)
        is_allowed = _is_nameless(descriptor) or may_write(descriptor, rules)
    else:
        follow = named_by != "link" and not flags & _NO_FOLLOW
        descriptor = caller.open_path(start, path, follow=follow)
        is_allowed = may_write(descriptor, rules)
    if not is_allowed:
        raise failure(errno.EACCES)
    make(b"/proc/self/fd/%d" % descriptor, caller, arguments[2 if named_by == "at" else 1 :])


def _is_nameless(descriptor: int) -> bool:
    kind = os.readlink(f"/proc/self/fd/{descriptor}").partition(":")[0]
    return kind in ("pipe", "socket") or not os.fstat(descriptor).st_nlink


def may_write(descriptor: int, rules: Sequence[Rule]) -> bool:
    path, status = os.readlink(f"/proc/self/fd/{descriptor}"), os.fstat(descriptor)
    # A device is for use: under root, the mode of /dev/null would be every plugin's to change.
    if stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode):
        return False
    permissions = ("write", "unlisted") if stat.S_ISREG(status.st_mode) else ("write",)
    is_granted = any(is_within(path, rule.path) for rule in rules if rule.permission in permissions)
    # In a mount of the caller's own making, the path could be that of another file.
    return is_granted and os.path.samestat(status, os.lstat(path))

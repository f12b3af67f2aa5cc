"""Linux's way for an ordinary process to give up its rights over files and other processes."""

import errno
import os
import stat
import struct
import sys
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

from hmapdev.base import libc

Permission = Literal["read", "write", "unlisted", "unconfined"]

# These system calls have the same numbers on every processor.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER = 1 << 0, 1 << 1, 1 << 2, 1 << 3
_REMOVE_FILE, _MAKE_FILE = 1 << 5, 1 << 8
_MOVE, _TRUNCATE, _DEVICE_CONTROL, _CONNECT = 1 << 13, 1 << 14, 1 << 15, 1 << 16
# The rights over files that each version of Landlock added.
_RIGHTS_SINCE = {1: _MOVE - 1, 2: _MOVE, 3: _TRUNCATE, 5: _DEVICE_CONTROL, 9: _CONNECT}
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _DEVICE_CONTROL | _CONNECT
_RIGHTS: dict[Permission, int] = {
    "read": _EXECUTE | _READ_FILE | _READ_FOLDER,
    "write": sum(_RIGHTS_SINCE.values()),
    # For a process that Landlock cannot hold. Nothing is done on its behalf by this permission.
    "unconfined": sum(_RIGHTS_SINCE.values()),
    "unlisted": _READ_FILE | _WRITE_FILE | _MAKE_FILE | _REMOVE_FILE | _TRUNCATE,
}
# No signals to other processes, and no connections to their abstract sockets.
_SCOPES = 0b11
TRUNCATION_SINCE, SCOPES_SINCE, SOCKET_FILES_SINCE = 3, 6, 9


class Rule(NamedTuple):
    """A permission for a file, or for all that is in a folder. The path has no links in it."""

    path: str
    permission: Permission


@cache
def version() -> int:
    """0 where the system lacks Landlock, or a container forbids it."""
    if sys.platform != "linux":
        return 0
    try:
        return libc.call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def make_ruleset(rules: Iterable[Rule]) -> int:
    """A descriptor that stands for these rules, and denies the rest."""
    handled = sum(rights for since, rights in _RIGHTS_SINCE.items() if since <= version())
    attributes = struct.pack("=QQQ", handled, 0, _SCOPES if version() >= SCOPES_SINCE else 0)
    ruleset = libc.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    try:
        for path, permission in rules:
            _allow(ruleset, path, _RIGHTS[permission] & handled)
    except BaseException:
        os.close(ruleset)
        raise
    return ruleset


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
            return
        raise
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _FILE_RIGHTS
        rule = struct.pack("=Qi", rights, descriptor)
        libc.call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
    finally:
        os.close(descriptor)


def restrict_thread(rules: Iterable[Rule]) -> None:
    ruleset = make_ruleset(rules)
    try:
        libc.call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)

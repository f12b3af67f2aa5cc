"""The system calls that Landlock lets through, and that would reach what is not the caller's."""

import os
import signal
from collections.abc import Iterator
from functools import cache

from hmapdev.confinement import landlock, seccomp
from hmapdev.confinement.changes import CHANGES, FLAG_REQUESTS
from hmapdev.confinement.connections import can_connect_for_others
from hmapdev.confinement.marks import RLIMIT_LOCKS
from hmapdev.confinement.seccomp import ABSENT, ASK, DENY, REFUSE, Argument, Case

# The calls that act on a process, and the position of its number among their arguments.
AIMED = {
    **dict.fromkeys(("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"), 0),
    **dict.fromkeys(("sched_setaffinity", "sched_setattr", "sched_setparam"), 0),
    "sched_setscheduler": 0,
    "prlimit64": 0,
    "setpriority": 1,
    "ioprio_set": 1,
    "fcntl": 2,
}

# What a user's processes share without a path.
_SHARED = (
    *("shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl"),
    *("msgget", "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink"),
    *("add_key", "request_key", "keyctl"),
)
# Newer ways to change a file. A program that finds them absent takes the older ones.
_NEWER = ("io_uring_setup", "setxattrat", "removexattrat", "file_setattr")
# For a file's generation (twice), verity and encryption, and for Btrfs's and FAT's own flags.
_RARE_REQUESTS = (0x40087602, 0x40086604, 0x40806685, 0x800C6613, 0x4008941A, 0x40047211)
_ONE_PROCESS = {"setpriority": os.PRIO_PROCESS, "ioprio_set": 1}
# These choose who is signalled when a descriptor is ready.
_SET_OWNER, _SET_OWNER_BY_POINTER, _SOCKET_OWNER_REQUESTS = 8, 15, (0x8901, 0x8902)


@cache
def filter_for(landlock_version: int, *, is_guarded: bool) -> bytes:
    cases = [*_on_files(), *_on_processes(is_guarded), *(Case(call, REFUSE) for call in _SHARED)]
    if landlock_version < landlock.TRUNCATION_SINCE:
        cases += _truncating()
    if landlock_version < landlock.SCOPES_SINCE and is_guarded:
        cases += _signalling()
    if landlock_version < landlock.SOCKET_FILES_SINCE and can_connect_for_others():
        cases.append(Case("connect", ASK))
    return seccomp.compile_filter(case for case in cases if is_guarded or case.action != ASK)


def _on_files() -> Iterator[Case]:
    yield from (Case(call, ASK) for call in CHANGES if call not in ("ioctl", "truncate"))
    yield from (Case("ioctl", ASK, (Argument(1, request),)) for request in FLAG_REQUESTS)
    yield from (Case("ioctl", REFUSE, (Argument(1, request),)) for request in _RARE_REQUESTS)
    yield from (Case(call, ABSENT) for call in _NEWER)
    # Once its guard has died, a process could otherwise become its own.
    listening = Argument(1, seccomp.NEW_LISTENER, mask=seccomp.NEW_LISTENER)
    yield Case("seccomp", REFUSE, (listening,))


def _on_processes(is_guarded: bool) -> Iterator[Case]:
    yield Case("setrlimit", REFUSE, (Argument(0, RLIMIT_LOCKS),))
    for high in (False, True):
        sets = Argument(2, 0, equal=False, high=high)
        yield Case("prlimit64", REFUSE, (sets, Argument(1, RLIMIT_LOCKS)))
        yield Case("prlimit64", ASK if is_guarded else REFUSE, (sets, Argument(0, 0, equal=False)))
    for call, kind in _ONE_PROCESS.items():
        yield Case(call, REFUSE, (Argument(0, kind, equal=False),))
    for call, position in AIMED.items():
        if call in _ONE_PROCESS or call.startswith("sched_"):
            yield Case(call, ASK, (Argument(position, 0, equal=False),))


def _truncating() -> Iterator[Case]:
    yield Case("truncate", ASK)
    yield Case("openat2", ABSENT)
    for call, position in (("open", 1), ("openat", 2)):
        for not_writing in (os.O_RDONLY, os.O_ACCMODE):
            flags = Argument(position, os.O_TRUNC | not_writing, mask=os.O_TRUNC | os.O_ACCMODE)
            yield Case(call, DENY, (flags,))


def _signalling() -> Iterator[Case]:
    yield from (Case(call, ASK) for call in ("kill", "tkill"))
    yield from (Case(call, ASK) for call in ("rt_sigqueueinfo", "rt_tgsigqueueinfo"))
    # Go sends its own threads this one all the time, and other programs ignore it.
    yield Case("tgkill", ASK, (Argument(2, signal.SIGURG, equal=False),))
    yield Case("pidfd_send_signal", ABSENT)
    yield Case("fcntl", ASK, (Argument(1, _SET_OWNER), Argument(2, 0, equal=False)))
    yield Case("fcntl", REFUSE, (Argument(1, _SET_OWNER_BY_POINTER),))
    for request in _SOCKET_OWNER_REQUESTS:
        yield Case("ioctl", REFUSE, (Argument(1, request),))

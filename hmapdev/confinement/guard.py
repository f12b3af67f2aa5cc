"""Answer the system calls that a confined process may make only on what is its own.

Linux lets a process have one guard, which its descendants inherit. So a warm parent and all its
plugins ask the same one, and it knows them apart by their marks.
"""

import errno
import fcntl
import os
import select
import struct
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from hmapdev.confinement import seccomp
from hmapdev.confinement.calls import AIMED
from hmapdev.confinement.changes import Caller, as_int, carry_out, failure
from hmapdev.confinement.connections import connect
from hmapdev.confinement.landlock import Rule
from hmapdev.confinement.marks import mark_of, marked

rules_by_mark: dict[int, Sequence[Rule]] = {}

_RECEIVE, _SEND, _IS_WAITING = 0xC0502100, 0xC0182101, 0x40082102
_QUESTION, _ANSWER = struct.Struct("=QI4xi12x6Q"), struct.Struct("=Q8xiI")
_DONE, _GO_ON = 0, 1


def serve(listener: int) -> None:
    """Returns when no process is left that could ask."""
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    while not poller.poll()[0][1] & (select.POLLHUP | select.POLLNVAL):
        with suppress(FileNotFoundError, InterruptedError):  # The caller has been killed.
            question = fcntl.ioctl(listener, _RECEIVE, bytes(_QUESTION.size))
            key, pid, number, *arguments = _QUESTION.unpack(question)
            call = seccomp.NAMES[number]
            answer = _answer_on_a_thread if call == "connect" else _answer
            answer(listener, key, pid, call, arguments)


def _answer(listener: int, key: int, pid: int, call: str, arguments: Sequence[int]) -> None:
    try:
        error, outcome = 0, _decide(listener, key, pid, call, arguments)
    except OSError as refusal:
        error, outcome = refusal.errno or errno.EPERM, _DONE
    fcntl.ioctl(listener, _SEND, _ANSWER.pack(key, -error, outcome))


def _answer_on_a_thread(
    listener: int, key: int, pid: int, call: str, arguments: Sequence[int]
) -> None:
    """For a call that may block for minutes, and so outlast its caller and `listener`."""

    def run() -> None:
        with own, suppress(FileNotFoundError):
            _answer(own.fileno(), key, pid, call, arguments)

    try:
        own = os.fdopen(os.dup(listener), "rb", buffering=0)
        threading.Thread(target=run, name="guard", daemon=True).start()
    except (OSError, RuntimeError):  # No descriptor or thread is left.
        fcntl.ioctl(listener, _SEND, _ANSWER.pack(key, -errno.ENOMEM, _DONE))


def _decide(listener: int, key: int, pid: int, call: str, arguments: Sequence[int]) -> int:
    mark = mark_of(pid)
    if mark not in rules_by_mark:
        raise failure(errno.EPERM)
    if call in AIMED:
        return _aim(pid, mark, call, arguments)
    with ExitStack() as stack:
        caller = Caller(pid, stack)
        # Or else its number may be another process's by now.
        fcntl.ioctl(listener, _IS_WAITING, struct.pack("=Q", key))
        rules = rules_by_mark.get(mark, ())
        if call == "connect":
            connect(arguments, caller, rules, stack)
        else:
            carry_out(call, arguments, caller, rules)
    return _DONE


def _aim(pid: int, mark: int, call: str, arguments: Sequence[int]) -> int:
    """The target is a number and not in memory, so the caller cannot change it after the check."""
    target = as_int(arguments[AIMED[call]])
    # In a namespace of its own making, it can name only its own.
    if target > 0 and not os.path.samefile(f"/proc/{pid}/ns/pid", "/proc/self/ns/pid"):
        return _GO_ON
    if call == "kill" and target <= 0:
        _signal_group(-target or os.getpgid(pid), mark, as_int(arguments[1]))
        return _DONE
    if mark_of(target) != mark:
        raise failure(errno.EPERM)
    return _GO_ON


def _signal_group(group: int, mark: int, number: int) -> None:
    """Only its members that have the mark. To `kill`, group 1 stands for every process."""
    members = []
    for pid in marked(mark):
        with suppress(ProcessLookupError):
            if group in (1, os.getpgid(pid)):
                members.append(pid)
    if not members:
        raise failure(errno.ESRCH)
    for pid in members:
        with suppress(ProcessLookupError):
            os.kill(pid, number)

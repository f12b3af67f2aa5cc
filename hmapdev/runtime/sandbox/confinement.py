"""Start a process that has given up rights, for itself and for all that it starts."""

import os
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from hmapdev.base import libc
from hmapdev.runtime.sandbox import landlock, seccomp
from hmapdev.runtime.sandbox.landlock import Rule

_NO_NEW_PRIVILEGES = 38
_CAPABILITY_HEADER = struct.pack("=Ii", 0x20080522, 0)
_NO_CAPABILITIES = bytes(24)


def spawn_confined(spawn: Callable[[], int], rules: Iterable[Rule]) -> int:
    """Call `spawn` on a thread that has given up its rights, so that the process inherits that.

    The process could reach our memory through that thread, so it must run nothing untrusted
    until this returns.
    """
    if sys.platform != "linux":
        return spawn()
    outcome: list[int | OSError] = []

    def run() -> None:
        try:
            _confine_thread(rules)
            outcome.append(spawn())
        except OSError as error:
            outcome.append(error)

    thread = threading.Thread(target=run, name="confined")
    thread.start()
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0.0001)
    if isinstance(outcome[0], OSError):
        raise outcome[0]
    return outcome[0]


def _confine_thread(rules: Iterable[Rule]) -> None:
    # Without this, root would get its capabilities back with the next program that it runs.
    libc.call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    if landlock.version():
        landlock.restrict_thread(rules)
    with suppress(OSError):  # An emulator of another processor has no seccomp.
        seccomp.forbid_limiting_others()
    libc.call("capset", _CAPABILITY_HEADER, _NO_CAPABILITIES)

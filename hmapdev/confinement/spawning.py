"""Start a process that has given up rights, for itself and for all that it starts."""

import os
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from hmapdev.base import libc
from hmapdev.confinement import calls, guard, landlock, marks, seccomp
from hmapdev.confinement.landlock import Rule

_NO_NEW_PRIVILEGES = 38
_CAPABILITY_HEADER = struct.pack("=Ii", 0x20080522, 0)
_NO_CAPABILITIES = bytes(24)
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


def ptrace_scope() -> int:
    """Whose memory a guard may read: any at 0, a descendant's at 1, and above that nobody's."""
    return int(_YAMA.read_bytes()) if os.access(_YAMA, os.R_OK) else 0


@cache
def why_unguarded() -> str:
    """What keeps this Linux from having a guard, if anything does."""
    if not marks.can_mark():
        return "the limit on file locks (ulimit -Hx) is not unlimited"
    if ptrace_scope() > 1:
        return "kernel.yama.ptrace_scope is above 1"
    try:
        trial = partial(seccomp.filter_thread, seccomp.compile_filter(()), listen=True)
        os.close(_on_spare_thread(trial))
    except OSError:
        return "seccomp takes no listener here (32 bits, an emulator, or WSL's mirrored networking)"
    return ""


def is_guarded() -> bool:
    return bool(landlock.version()) and not why_unguarded()


def spawn_confined(spawn: Callable[[], int], rules: Iterable[Rule]) -> int:
    """Call `spawn` on a thread that has given up its rights, so that the process inherits that.

    The process could reach our memory through that thread, so it must run nothing untrusted
    until this returns.
    """
    if sys.platform != "linux":
        return spawn()
    listener: Future[int] = Future()
    if listen := is_guarded():
        threading.Thread(target=_guard, args=[listener], name="guard", daemon=True).start()
    code = calls.filter_for(landlock.version(), is_guarded=listen)

    def run() -> int:
        if landlock.version():
            landlock.restrict_thread(rules)
        if listen:
            listener.set_result(seccomp.filter_thread(code, listen=True))
        else:
            with suppress(OSError):  # `why_unguarded` has told of it.
                seccomp.filter_thread(code, listen=False)
        _drop_capabilities()
        return spawn()

    try:
        return _on_spare_thread(run)
    finally:
        listener.cancel()


def restrict_self(rules: Iterable[Rule]) -> None:
    """For our own code, before it starts a thread. What it spawns can still be given a guard."""
    libc.call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    landlock.restrict_thread(rules)


def _guard(listener: Future[int]) -> None:
    # What it does for a process must need no more than that process has.
    _drop_capabilities()
    with suppress(CancelledError), open(listener.result(), "rb", buffering=0) as file:
        guard.serve(file.fileno())


def _drop_capabilities() -> None:
    libc.call("capset", _CAPABILITY_HEADER, _NO_CAPABILITIES)


def _on_spare_thread(work: Callable[[], int]) -> int:
    """Returns once the thread has gone, and what it gave up with it."""
    outcome: Future[int] = Future()

    def run() -> None:
        try:
            # Without this, root would get its capabilities back with the next program that it runs.
            libc.call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, name="confined")
    thread.start()
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0.0001)
    return outcome.result()

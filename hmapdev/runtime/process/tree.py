"""A process and all that descends from it, which end together, however the runtime ends.

They share a process group, which a daemon leaves. So on Linux they also carry a mark: a random
value for the limit on file locks. Linux no longer enforces that limit, but hands it down through
every fork and exec, and shows it to other processes.
"""

import fcntl
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

RLIMIT_LOCKS = 10

_DYING_SECONDS = 5
# It leads the group, and waits for the runtime's end of its stdin to close, which the system sees
# to however the runtime dies. $0 is the mark.
_WATCHDOG = """
trap '' HUP INT TERM
read _
for limits in $(grep -ls "^Max file locks  *$0 " /proc/[0-9]*/limits); do
    pid=${limits#/proc/}
    kill -9 "${pid%/*}"
done
kill -9 0
"""


def spawn_script(
    script: Sequence[str],
    environment: Mapping[str, str],
    descriptors: Mapping[int, int],
    group: int,
) -> int:
    """Run a shell script whose descriptors, by their numbers there, are ours in `descriptors`."""
    # Copies that are clear of the numbers being assigned.
    high = {n: fcntl.fcntl(ours, fcntl.F_DUPFD_CLOEXEC, 10) for n, ours in descriptors.items()}
    try:
        return os.posix_spawn(
            "/bin/sh",
            ["sh", "-c", *script],
            environment,
            file_actions=[(os.POSIX_SPAWN_DUP2, source, n) for n, source in high.items()],
            setpgroup=group,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            setsigmask=(),
        )
    finally:
        for descriptor in high.values():
            os.close(descriptor)


class ProcessTree:
    def __init__(self) -> None:
        self.token = int.from_bytes(os.urandom(7)) | 1 << 56
        self._is_open = True
        self._closing = threading.Lock()
        leash, self._leash = os.pipe()
        try:
            with open(os.devnull, "wb") as nothing:
                descriptors = {0: leash, 1: nothing.fileno(), 2: nothing.fileno()}
                self.group = spawn_script([_WATCHDOG, str(self.token)], {}, descriptors, group=0)
        except BaseException:
            os.close(self._leash)
            raise
        finally:
            os.close(leash)

    def mark(self, pid: int) -> None:
        if sys.platform == "linux":
            with suppress(OSError, ValueError):  # Someone has lowered the hard limit.
                resource.prlimit(pid, RLIMIT_LOCKS, (self.token, resource.RLIM_INFINITY))

    def has_in_group(self, pid: int) -> bool:
        try:
            return pid > 0 and os.getpgid(pid) == self.group
        except (OSError, OverflowError):
            return False

    def kill(self) -> bool:
        """Gives whether any marked process was still alive."""
        with self._closing:
            # Until the watchdog is reaped, nobody else can be given the group's number.
            if self._is_open:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.group, signal.SIGKILL)
        living = self._marked()
        for pid in living:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return bool(living)

    def close(self) -> None:
        """Kill them all, and wait until their ports and locks are free. This blocks."""
        deadline = time.monotonic() + _DYING_SECONDS
        while self.kill() and time.monotonic() < deadline:
            time.sleep(0.002)
        with self._closing:
            self._is_open = False
        os.waitpid(self.group, 0)
        os.close(self._leash)

    def _marked(self) -> list[int]:
        marked = []
        if sys.platform == "linux":
            for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
                with suppress(OSError):
                    if resource.prlimit(pid, RLIMIT_LOCKS)[0] == self.token and is_running(pid):
                        marked.append(pid)
        return marked


def is_running(pid: int) -> bool:
    """On Linux. A process that has ended may stay listed for ever, if nobody reaps it."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            state = status.read().rpartition(b")")[2].split()[0]
        return state != b"Z" or len(os.listdir(f"/proc/{pid}/task")) > 1
    except (OSError, IndexError):
        return False

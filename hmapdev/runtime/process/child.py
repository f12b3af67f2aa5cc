"""Start a plugin's process so that neither it nor its children can outlive the runtime."""

import asyncio
import contextlib
import fcntl
import os
import signal
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

# It leads the plugin's process group, and kills the group when the runtime's end of its
# stdin closes, which the system does however the runtime dies.
_WATCHDOG = "trap '' HUP INT TERM; read _; kill -9 0"
_IN_FOLDER = 'cd "$0" && exec "$@"'


def _spawn(
    script: Sequence[str], environment: Mapping[str, str], descriptors: Sequence[int], group: int
) -> int:
    """Run a shell script with `descriptors` as its 0, 1, 2 and so on."""
    # Copies that are clear of the numbers being assigned.
    high = [fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 10) for descriptor in descriptors]
    try:
        return os.posix_spawn(
            "/bin/sh",
            ["sh", "-c", *script],
            environment,
            file_actions=[(os.POSIX_SPAWN_DUP2, source, n) for n, source in enumerate(high)],
            setpgroup=group,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            setsigmask=(),
        )
    finally:
        for descriptor in high:
            os.close(descriptor)


class Child:
    """`exited` gives the exit code. The three pipe ends are the caller's to close."""

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        extra_descriptors: Sequence[int],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as on_failure:
            for descriptor in extra_descriptors:
                theirs.callback(os.close, descriptor)

            def pipe(*, we_write: bool) -> tuple[int, int]:
                ours, its = os.pipe()[:: -1 if we_write else 1]
                theirs.callback(os.close, its)
                on_failure.callback(os.close, ours)
                os.set_blocking(ours, False)
                return ours, its

            self._leash, leash = pipe(we_write=True)
            self.stdin, stdin = pipe(we_write=True)
            self.stdout, stdout = pipe(we_write=False)
            self.stderr, stderr = pipe(we_write=False)
            self._group = _spawn([_WATCHDOG], {}, [leash, stderr, stderr], group=0)
            on_failure.callback(self._end_group)
            script = [_IN_FOLDER, str(folder), *command]
            descriptors = [stdin, stdout, stderr, *extra_descriptors]
            self.pid = _spawn(script, environment, descriptors, self._group)
            on_failure.pop_all()
        self.exited: asyncio.Future[int] = self._loop.create_future()
        threading.Thread(target=self._wait, name=f"wait-{self.pid}", daemon=True).start()

    def kill(self) -> None:
        if not self.exited.done():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def _wait(self) -> None:
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self._end_group()
        os.close(self._leash)
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self.exited.set_result, code)

    def _end_group(self) -> None:
        # Until the watchdog is reaped, nobody else can be given the group's number.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._group, signal.SIGKILL)
        os.waitpid(self._group, 0)

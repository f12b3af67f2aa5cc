"""Start a process so that neither it nor anything that it starts can outlive the runtime."""

import asyncio
import os
import signal
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from hmapdev.runtime.process.brood import Brood, spawn_script
from hmapdev.runtime.process.landlock import Rule, spawn_confined

# It waits for an empty line, so that the command runs only once it is marked and confined.
_WHEN_TOLD = 'read _ && cd "$0" && exec "$@"'


class Child:
    """`exited` gives the exit code.

    The three pipe ends are the caller's to close. `extra_descriptors` become the process's 3, 4
    and so on, and are closed here. Given `rules`, the process is confined to them.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        extra_descriptors: Sequence[int],
        rules: Sequence[Rule] | None = None,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[int] = self._loop.create_future()
        with ExitStack() as theirs, ExitStack() as on_failure:
            for descriptor in extra_descriptors:
                theirs.callback(os.close, descriptor)
            stdin, self.stdin = os.pipe()
            self.stdout, stdout = os.pipe()
            self.stderr, stderr = os.pipe()
            for descriptor in (stdin, stdout, stderr):
                theirs.callback(os.close, descriptor)
            for descriptor in (self.stdin, self.stdout, self.stderr):
                on_failure.callback(os.close, descriptor)
                os.set_blocking(descriptor, False)
            self._brood = Brood()
            on_failure.callback(self._brood.close)
            descriptors = [stdin, stdout, stderr, *extra_descriptors]

            def spawn() -> int:
                script = [_WHEN_TOLD, str(folder), *command]
                return spawn_script(script, environment, descriptors, self._brood.group)

            self.pid = spawn() if rules is None else spawn_confined(spawn, rules)
            self._brood.mark(self.pid)
            os.write(self.stdin, b"\n")
            on_failure.pop_all()
        threading.Thread(target=self._watch, name="wait", daemon=True).start()

    def kill(self) -> None:
        self._brood.kill()
        # Where there are no marks, it may have left its group.
        self.send_signal(signal.SIGKILL)

    def send_signal(self, number: int) -> None:
        if not self.exited.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _watch(self) -> None:
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self._brood.close()
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self.exited.set_result, code)

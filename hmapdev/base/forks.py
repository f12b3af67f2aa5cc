"""Use a second core for work that holds the GIL."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NoReturn, TypeVar

from hmapdev.base.errors import HmapError

Result = TypeVar("Result")


@contextmanager
def begun(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Begin `work` in a copy of this process, and yield a function that waits for its result.

    That function does the work itself if there could be no copy, or it broke down. What is
    unfinished when the block ends is stopped.
    """
    reading, writing = os.pipe()
    with open(reading, "rb") as outcomes:
        with open(writing, "wb") as pipe:
            pid = _fork()
            if pid == 0:
                outcomes.close()
                _report(work, pipe)
        try:
            yield lambda: _result(work, outcomes)
        finally:
            if pid:
                # If our caller left SIGCHLD ignored, the system has already reaped it.
                with suppress(ProcessLookupError, ChildProcessError):
                    os.kill(pid, signal.SIGTERM)
                    os.waitpid(pid, 0)


def _fork() -> int | None:
    """It is safe only on Linux, and with no other thread."""
    if sys.platform == "linux" and threading.active_count() == 1:
        with suppress(OSError):
            return os.fork()
    return None


def _result(work: Callable[[], Result], outcomes: BinaryIO) -> Result:
    with suppress(EOFError, pickle.UnpicklingError):
        outcome: Result | HmapError = pickle.load(outcomes)
        if isinstance(outcome, HmapError):
            raise outcome
        return outcome
    return work()


def _report(work: Callable[[], object], pipe: BinaryIO) -> NoReturn:
    try:
        # Unwind as after Ctrl-C, so that drafts are removed.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            outcome = work()
        except HmapError as error:
            # As a plain one, since unpickling cannot call a subclass's own constructor.
            outcome = plain = HmapError(error.message, hint=error.hint)
            plain.exit_code = error.exit_code
        except KeyboardInterrupt:
            outcome = HmapError("interrupted")
        pickle.dump(outcome, pipe)
        pipe.close()
    finally:
        os._exit(0)

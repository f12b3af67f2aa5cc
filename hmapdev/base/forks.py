"""Use a second core for work that holds the GIL."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NoReturn, TypeVar

from hmapdev.base.errors import HmapError

Result = TypeVar("Result")


@contextmanager
def begun(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Begin `work` in a copy of this process, and yield a function that waits for its result.

    That function does the work itself if the copy broke down, or if there could be none: a fork
    is safe only on Linux, and with no other thread. What is unfinished when the block ends stops.
    """
    if sys.platform != "linux" or threading.active_count() > 1:
        yield work
        return
    reading, writing = os.pipe()
    with open(reading, "rb") as outcomes:
        with open(writing, "wb") as pipe:
            pid = os.fork()
            if not pid:
                outcomes.close()
                _report(work, pipe)

        def result() -> Result:
            try:
                outcome: Result | HmapError = pickle.load(outcomes)
            except (EOFError, pickle.UnpicklingError):
                return work()
            if isinstance(outcome, HmapError):
                raise outcome
            return outcome

        try:
            yield result
        finally:
            outcomes.close()
            os.kill(pid, signal.SIGTERM)
            os.waitpid(pid, 0)


def _report(work: Callable[[], object], pipe: BinaryIO) -> NoReturn:
    try:
        # Unwind as after Ctrl-C, so that drafts are removed.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            outcome = work()
        except HmapError as error:
            outcome = error
        except KeyboardInterrupt:
            outcome = HmapError("interrupted")
        pickle.dump(outcome, pipe)
        pipe.close()
    finally:
        os._exit(0)

"""Suspend every plugin's timeouts, since a person at a debugger takes minutes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

# How often a timeout that is held back looks again.
RECHECK_SECONDS = 1
# The time that overdue calls get to finish, once their plugin goes on.
_AFTERWARDS_SECONDS = 30


class Timeouts:
    def __init__(self) -> None:
        self._holders = 0
        self._ends = 0.0

    @property
    def are_suspended(self) -> bool:
        return self._holders > 0 or time.monotonic() < self._ends

    @contextmanager
    def suspended(self) -> Iterator[None]:
        self._holders += 1
        try:
            yield
        finally:
            self._holders -= 1
            self._ends = time.monotonic() + _AFTERWARDS_SECONDS

"""Bound the events of one link that are waiting: first by slowing it down, then by dropping."""

import asyncio
from collections.abc import Hashable
from contextlib import suppress

from hmapdev.runtime.errors import OverloadedError

# How long a link is held back for, to see whether its backlog shrinks.
PAUSE_SECONDS: float = 5
# When events are being dropped, a user may still have this many waiting.
USER_SHARE = 10
# A large event counts as one more for each of these.
WEIGHT_BYTES = 4096


class Backlog:
    """From half of `capacity` on, the link waits. The rest is kept for those who send little."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._load = 0
        self._loads: dict[Hashable, int] = {}
        self._door = asyncio.Lock()
        self._relieved = asyncio.Event()
        # A pause has not helped. Another would only keep everyone else's events from being read.
        self._is_dropping = False

    async def add(self, user: Hashable, size: int) -> None:
        if self._door.locked() or self._is_crowded:
            async with self._door:
                await self._pause()
            is_over_share = self._is_crowded and self._loads.get(user, 0) >= USER_SHARE
            if is_over_share or self._load >= self._capacity:
                raise OverloadedError("Inbound event queue overloaded")
        self._change(user, _weight(size))

    def remove(self, user: Hashable, size: int) -> None:
        self._change(user, -_weight(size))
        if self._load <= self._capacity * 0.45:
            self._is_dropping = False
            self._relieved.set()

    def _change(self, user: Hashable, weight: int) -> None:
        self._load += weight
        if left := self._loads.pop(user, 0) + weight:
            self._loads[user] = left

    @property
    def _is_crowded(self) -> bool:
        return self._load >= self._capacity / 2

    async def _pause(self) -> None:
        if self._is_crowded and not self._is_dropping:
            self._relieved.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._relieved.wait(), PAUSE_SECONDS)
            self._is_dropping = not self._relieved.is_set()


def _weight(size: int) -> int:
    return 1 + size // WEIGHT_BYTES

"""The one part of XiaoQing's dispatcher that plugins use."""

import asyncio
from collections import deque

from homeagent_xiaoqing.limits import require_positive


class AdjustableSemaphore:
    """First come, first served. Shrinking it takes no place from one who has it."""

    def __init__(self, capacity: int) -> None:
        require_positive(capacity=capacity)
        self.capacity = capacity
        self.in_use = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    def locked(self) -> bool:
        return self.in_use >= self.capacity

    def over_capacity(self) -> bool:
        return self.in_use > self.capacity

    def resize(self, capacity: int) -> None:
        require_positive(capacity=capacity)
        self.capacity = capacity
        self._admit()

    async def acquire(self) -> bool:
        place: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append(place)
        self._admit()
        try:
            await place
        except asyncio.CancelledError:
            if not place.cancelled():  # It was admitted just before.
                self.release()
            raise
        return True

    def release(self) -> None:
        if not self.in_use:
            raise ValueError("the semaphore was released more often than acquired")
        self.in_use -= 1
        self._admit()

    async def __aenter__(self) -> "AdjustableSemaphore":
        await self.acquire()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.release()

    def _admit(self) -> None:
        while self._waiting and not self.locked():
            place = self._waiting.popleft()
            if not place.cancelled():
                self.in_use += 1
                place.set_result(None)

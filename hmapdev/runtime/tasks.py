"""Background work that is neither lost to the garbage collector nor left running."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def wait(self, timeout: float) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=timeout)

    def abandon(self) -> None:
        for task in self._running:
            task.cancel()

    async def cancel(self) -> None:
        self.abandon()
        await asyncio.gather(*self._running, return_exceptions=True)

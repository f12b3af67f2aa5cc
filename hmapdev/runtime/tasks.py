"""Background work that is neither lost to the garbage collector nor left running."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


async def finished_in_thread(
    work: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """As `asyncio.to_thread`, for work that writes files.

    A thread cannot be cancelled, so a cancellation waits for it. Otherwise whatever undoes or
    deletes its work would run while it still writes.
    """
    running = asyncio.get_running_loop().run_in_executor(None, work, *arguments)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise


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

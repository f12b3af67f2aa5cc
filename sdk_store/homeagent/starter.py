"""Begin serving a request at once, inside a task, without a trip through the event loop.

Making a task and waiting for the loop to start it costs as much as the rest of a tool call. So
a task is kept parked, and is resumed by hand. A handler that waits keeps that task for itself.
"""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

Job = TypeVar("Job")


class _Parking(asyncio.Future[Any]):
    """A future that hands over its waiting task's wake-up call."""

    def add_done_callback(self, fn: Callable[[Any], object], /, *, context: Any = None) -> None:
        self.resume, self.context = fn, context

    def cancel(self, msg: Any = None) -> bool:
        if cancelled := super().cancel(msg):
            self.get_loop().call_soon(self.resume, self, context=self.context)
        return cancelled


class Starter(Generic[Job]):
    def __init__(self, serve: Callable[[Job], Awaitable[None]]) -> None:
        self._loop = asyncio.get_running_loop()
        self._serve = serve
        self._tasks: set[asyncio.Task[None]] = set()
        self._parked: _Parking | None = None
        self._resuming = False
        self._spawn(self._stand_by())

    def start(self, job: Job) -> None:
        """Call it from a callback of the loop, not from a task."""
        parked, self._parked = self._parked, None
        if parked is None or parked.done():
            self._spawn(self._serve(job))
        else:
            parked.set_result(job)
            self._resuming = True
            parked.context.run(parked.resume, parked)
            self._resuming = False
        if parked is not None and self._parked is None:
            self._spawn(self._stand_by())

    def _spawn(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _stand_by(self) -> None:
        pristine = contextvars.copy_context()
        while True:
            self._parked = parked = _Parking(loop=self._loop)
            await self._serve(await parked)
            # What a handler left in the task's context must not reach the next one.
            if not self._resuming or contextvars.copy_context() != pristine:
                return

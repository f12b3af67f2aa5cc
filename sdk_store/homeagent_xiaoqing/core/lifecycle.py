"""Work that must be seen to its end, even if whoever waits for it is cancelled."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


class LazyAsyncLock:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()  # It binds to a loop only when it is used.

    def get(self) -> asyncio.Lock:
        return self._lock


class DeferredCancellation:
    """Holds a cancellation until the work is done."""

    error: asyncio.CancelledError | None = None

    def capture(self, error: asyncio.CancelledError) -> None:
        self.error = self.error or error

    def raise_if_requested(self, *, cause: BaseException | None = None) -> None:
        if self.error:
            raise self.error from cause


async def await_owned_task(
    task: "asyncio.Future[Result]", cancellation: DeferredCancellation
) -> Result:
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation.capture(error)
    return task.result()


async def to_thread_owned(function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
    """A cancellation waits for the thread, so that no lock is let go while it still writes."""
    work = asyncio.create_task(asyncio.to_thread(function, *args, **kwargs))
    cancellation = DeferredCancellation()
    try:
        return await await_owned_task(work, cancellation)
    finally:
        cancellation.raise_if_requested()

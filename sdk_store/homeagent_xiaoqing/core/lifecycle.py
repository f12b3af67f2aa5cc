"""Work that must be seen to its end."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


async def to_thread_owned(function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
    """A cancellation waits for the thread, so that no lock is let go while it still writes."""
    work = asyncio.create_task(asyncio.to_thread(function, *args, **kwargs))
    cancellation = None
    while not work.done():
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation from work.exception()
    return work.result()

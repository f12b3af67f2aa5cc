"""Blocking work, on a bounded number of threads with a bounded queue."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")

# The runtime's own values replace these when the plugin starts.
limits = {"sync_parallel_limit": 4, "sync_queue_limit": 16}

_unfinished: set[Future[Any]] = set()


@cache
def _pool() -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(limits["sync_parallel_limit"], "run_sync")


async def run_sync(func: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
    """Cancelling drops a call that is queued. One that has started runs on, and keeps its place."""
    if len(_unfinished) >= limits["sync_parallel_limit"] + limits["sync_queue_limit"]:
        raise RuntimeError("the queue of run_sync is full: see plugin_execution.sync_queue_limit")
    context = contextvars.copy_context()
    work = _pool().submit(lambda: context.run(func, *args, **kwargs))
    _unfinished.add(work)
    work.add_done_callback(_unfinished.discard)
    return await asyncio.wrap_future(work)


def drop_queued() -> None:
    for work in list(_unfinished):
        work.cancel()

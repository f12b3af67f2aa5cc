"""The one way to start background work, which is then never lost and never fails unseen."""

import asyncio
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, TypeVarTuple

from hmapdev.base.errors import HmapError
from hmapdev.runtime.logs.journal import Journal

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

RETRY_SECONDS: float = 5


def log_failures(journal: Journal) -> None:
    """From now on, what fails on this loop with nobody to tell goes to the journal."""

    def record(_: asyncio.AbstractEventLoop, failure: dict[str, Any]) -> None:
        text, error = failure["message"], failure.get("exception")
        if isinstance(error, HmapError):
            text += f": {error}"
        elif error:
            text += ":\n" + "".join(traceback.format_exception(error)).rstrip()
        journal.record("error", "", text)

    asyncio.get_running_loop().set_exception_handler(record)


def report_failure(what: str, error: BaseException) -> None:
    failure = {"message": f"{what} failed", "exception": error}
    asyncio.get_running_loop().call_exception_handler(failure)


def _report(task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and (error := task.exception()):
        report_failure(f"the task {getattr(task.get_coro(), '__qualname__', '')}", error)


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

    def start(
        self,
        work: Coroutine[Any, Any, Result],
        on_done: Callable[[asyncio.Task[Result]], None] = _report,
    ) -> asyncio.Task[Result]:
        """A failure is logged, unless another `on_done` takes care of it."""
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        task.add_done_callback(on_done)
        return task

    def keep(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """For standing work, which is begun again a while after each failure."""

        async def standing() -> None:
            while True:
                try:
                    return await work()
                except Exception as error:
                    report_failure("a standing task", error)
                await asyncio.sleep(RETRY_SECONDS)

        self.start(standing())

    async def finish(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Await work that goes on if the caller is cancelled. Only then is a failure logged."""
        task = self.start(work, on_done=lambda _: None)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.add_done_callback(_report)
            raise

    async def wait(self, timeout: float) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=timeout)

    def abandon(self) -> None:
        for task in self._running:
            task.cancel()

    async def cancel(self) -> None:
        self.abandon()
        await asyncio.gather(*self._running, return_exceptions=True)

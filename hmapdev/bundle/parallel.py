"""Share work that releases the GIL among threads, when there is enough to be worth it."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from operator import itemgetter
from typing import TypeVar

Progress = Callable[[int, int], None]
"""Called with the bytes done and the bytes in all."""

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_MOST_THREADS = 8
# Less work than this takes about as long as starting a thread and sharing the GIL with it.
_BYTES_PER_THREAD = 512 << 10
# Threads that share small jobs spend their time handing over the GIL.
_SMALL_JOB = 16 << 10


def run_jobs(
    work: Callable[[_Job], object],
    jobs: Iterable[tuple[int, _Job]],
    progress: Progress | None = None,
) -> None:
    """Do `work` on each job, given with its size in bytes. The first failure stops the rest."""
    largest_first = sorted(jobs, key=itemgetter(0), reverse=True)
    large = deque(each for each in largest_first if each[0] >= _SMALL_JOB)
    small = deque(largest_first[len(large) :])
    done, total = 0, sum(size for size, _ in largest_first)
    done_by_helpers: deque[int] = deque()

    def help_out() -> None:
        try:
            for size, job in _taken_from(large):
                work(job)
                done_by_helpers.append(size)
        except BaseException:
            large.clear()
            small.clear()
            raise

    with alongside(help_out, _helpers_for(largest_first)):
        try:
            for size, job in chain(_taken_from(small), _taken_from(large)):
                work(job)
                if progress:
                    done += size + sum(_taken_from(done_by_helpers))
                    progress(done, total)
        finally:
            large.clear()
    if progress and done < total:
        progress(total, total)


def _helpers_for(jobs: list[tuple[int, _Job]]) -> int:
    """How many threads are worth starting, besides the caller's."""
    worth = sum(size for size, _ in jobs if size >= _SMALL_JOB) // _BYTES_PER_THREAD
    return max(0, min(os.cpu_count() or 1, _MOST_THREADS, len(jobs), worth) - 1)


@contextmanager
def alongside(work: Callable[[], _Result], threads: int = 1) -> Iterator[list[_Result]]:
    """Run `work` on each of some threads. When the block has ended, the list has their results.

    The standard pool imports `logging`, which takes as long as a thirtieth of a small build.
    """
    results: list[_Result] = []
    failures: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            failures.append(error)

    with ExitStack() as started:
        for _ in range(threads):
            thread = threading.Thread(target=run)
            thread.start()
            started.callback(thread.join)
        yield results
    if failures:
        raise failures[0]


def _taken_from(queue: deque[_Job]) -> Iterator[_Job]:
    """Each item goes to just one of the threads that share the queue."""
    with suppress(IndexError):
        while True:
            yield queue.popleft()

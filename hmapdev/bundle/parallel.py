"""Share work that releases the GIL among threads."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import TypeVar

from hmapdev.base.progress import Progress

_Job = TypeVar("_Job")
_MOST_THREADS = 8
# Threads that share small jobs spend their time handing over the GIL.
_SMALL_JOB = 16 << 10


def run_jobs(
    work: Callable[[_Job], object],
    jobs: Iterable[tuple[int, _Job]],
    progress: Progress | None = None,
) -> None:
    """Do `work` on each job, given with its size in bytes. `progress` is called from any thread."""
    largest_first = sorted(jobs, key=itemgetter(0), reverse=True)
    done, total = 0, sum(size for size, _ in largest_first)
    counting = threading.Lock()

    def do(size: int, job: _Job) -> None:
        nonlocal done
        work(job)
        if progress:
            with counting:
                done += size
                progress(done, total)

    large = [each for each in largest_first if each[0] >= _SMALL_JOB]
    # The caller is a worker too: it does the small jobs, and then those that have not begun.
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS) - 1 or 1)
    try:
        futures = [pool.submit(do, *each) for each in large]
        for each in largest_first[len(large) :]:
            do(*each)
        for future, each in zip(futures, large, strict=True):
            if future.cancel():
                do(*each)
        for future in futures:
            if not future.cancelled():
                future.result()
    finally:
        pool.shutdown(cancel_futures=True)

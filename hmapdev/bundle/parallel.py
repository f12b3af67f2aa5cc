"""A thread pool for work that releases the GIL.

`concurrent.futures` would cost a small build more to import than the work takes.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

Progress = Callable[[int, int], None]
"""Called with the bytes done and the bytes in all, from any thread."""

_Job = TypeVar("_Job")
_MOST_THREADS = 8
_BYTES_PER_THREAD = 512 << 10
# Threads that share small jobs spend their time handing over the GIL.
_SMALL_JOB = 16 << 10


def run_jobs(
    work: Callable[[_Job], object],
    jobs: Iterable[tuple[int, _Job]],
    progress: Progress | None = None,
) -> None:
    """Do `work` on each job, given with its size in bytes. The first failure stops the rest.

    Helpers start from the largest jobs, and the caller from the smallest.
    """
    waiting = deque(sorted(jobs, key=lambda job: job[0]))
    total, done = sum(size for size, _ in waiting), 0
    failures: list[BaseException] = []
    lock = threading.Lock()

    def drain(helper: bool) -> None:
        nonlocal done
        size = 0
        try:
            while not failures:
                with lock:
                    done += size
                    if progress:
                        progress(done, total)
                    if not waiting or (helper and waiting[-1][0] < _SMALL_JOB):
                        return
                    size, job = waiting.pop() if helper else waiting.popleft()
                work(job)
        except BaseException as failure:
            failures.append(failure)

    count = min(os.cpu_count() or 1, _MOST_THREADS, len(waiting), total // _BYTES_PER_THREAD)
    helpers = [threading.Thread(target=drain, args=(True,)) for _ in range(count - 1)]
    for thread in helpers:
        thread.start()
    drain(helper=False)
    for thread in helpers:
        thread.join()
    if failures:
        raise failures[0]

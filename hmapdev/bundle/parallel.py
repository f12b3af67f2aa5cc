"""Share work that releases the GIL among threads, when there is enough to be worth it."""

import os
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import TypeVar

Progress = Callable[[int, int], None]
"""Called with the bytes done and the bytes in all."""

_Job = TypeVar("_Job")
_MOST_THREADS = 8
# Less work than this takes about as long as importing the pool.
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
    done, total = 0, sum(size for size, _ in largest_first)
    for size in _finish(work, largest_first):
        done += size
        if progress:
            progress(done, total)


def _finish(work: Callable[[_Job], object], jobs: list[tuple[int, _Job]]) -> Iterator[int]:
    """Yield the size of each job when it is done."""
    large = [(size, job) for size, job in jobs if size >= _SMALL_JOB]
    worth = sum(size for size, _ in large) // _BYTES_PER_THREAD
    threads = min(os.cpu_count() or 1, _MOST_THREADS, len(jobs), worth)
    if threads < 2:
        yield from _in_turn(work, jobs)
        return
    from concurrent.futures import ThreadPoolExecutor, as_completed

    pool = ThreadPoolExecutor(threads)
    try:
        sizes = {pool.submit(work, job): size for size, job in large}
        yield from _in_turn(work, jobs[len(large) :])
        for future in as_completed(sizes):
            future.result()
            yield sizes[future]
    finally:
        pool.shutdown(cancel_futures=True)


def _in_turn(work: Callable[[_Job], object], jobs: list[tuple[int, _Job]]) -> Iterator[int]:
    for size, job in jobs:
        work(job)
        yield size

"""Time rivals side by side."""

import statistics
import subprocess
import sys
import time
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str = ""
    ratio: str = ""


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)


def python(code):
    return lambda: run(sys.executable, "-c", code)


def timed(action, before=None):
    """Turn `action` into a trial: a function that returns the seconds that it took."""

    def trial():
        if before:
            before()
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return trial


def medians(*trials, rounds):
    """Run the trials in turn, so that a busy spell hits all alike. One round warms up."""
    results = [[trial() for trial in trials] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*results[1:], strict=True)]


def proportional_mib(*pids):
    """PSS, in which a page that processes share is divided among them. Only Linux reports it."""
    kib = 0
    for pid in pids:
        with open(f"/proc/{pid}/smaps_rollup") as rollup:
            kib += next(int(line.split()[1]) for line in rollup if line.startswith("Pss:"))
    return kib / 1024


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.0f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def alone(work, *seconds):
    """A row with no rival."""
    return Row(work, ", ".join(map(duration, seconds)))


def compared(work, ours, rival, theirs):
    return Row(work, duration(ours), f"{rival}: {duration(theirs)}", f"{ours / theirs:.2f}×")


def faster(work, ours, rival, theirs):
    return compared(work, ours, rival, theirs)._replace(ratio=f"{theirs / ours:.2f}× faster")

"""A progress bar that appears, and imports Rich, only on a terminal and once work proves long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hmapdev.cli.output import printable

if TYPE_CHECKING:
    from rich.progress import Progress

DELAY_SECONDS = 0.5


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """Yield a function to call with the bytes done and in all (0 if unknown); None for a pipe."""
    due = time.monotonic() + DELAY_SECONDS
    bar: Progress | None = None

    def report(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= due:
            bar = _start(label)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total or None)

    try:
        yield report if sys.stderr.isatty() else None
    finally:
        if bar is not None:
            bar.stop()


def _start(label: str) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn(binary_units=True),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(printable(label), total=None)
    bar.start()
    return bar

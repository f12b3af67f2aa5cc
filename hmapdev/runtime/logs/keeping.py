"""Copy the journal to the home's log files."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from hmapdev.runtime.logs.files import LogLine, append
from hmapdev.runtime.logs.journal import Journal, JournalEntry
from hmapdev.runtime.logs.spool import Spool

# The other kinds hold what people and the model said, which is not for a log.
_KEPT = ("log", "status", "warning", "error")
_LONGEST_TEXT = 64 << 10


@contextmanager
def keeping_logs(journal: Journal, folder: Path) -> Iterator[None]:
    with closing(Spool(partial(append, folder), _dropped)) as spool:

        def keep(entry: JournalEntry) -> None:
            if entry.kind in _KEPT:
                text = entry.text[:_LONGEST_TEXT]
                spool.put(LogLine(entry.time, entry.level, entry.plugin, text), len(text))

        journal.watchers.append(keep)
        yield


def _dropped(count: int) -> LogLine:
    return LogLine(
        time.time(), "warning", "", f"dropped {count:,} lines that the disk did not take"
    )

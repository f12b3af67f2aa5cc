"""Print a runtime's journal to stderr, without ever waiting for whoever reads that."""

import os
import sys

from hmapdev.cli import output
from hmapdev.runtime.logs.journal import JournalEntry
from hmapdev.runtime.logs.spool import Spool


def stderr_spool() -> Spool[str]:
    return Spool(_write, _dropped)


def entry_text(entry: JournalEntry, *, named: bool) -> str:
    text = f"[{entry.plugin}] {entry.text}" if named and entry.plugin else entry.text
    if entry.kind in ("error", "warning"):
        return output.labelled(entry.kind, *text.split("\n", 1))
    return output.printable(text if entry.kind in ("log", "status") else f"{entry.kind}: {text}")


def _dropped(count: int) -> str:
    return output.labelled("warning", f"dropped {count:,} lines while stderr was not being read")


def _write(lines: list[str]) -> None:
    text = "\n".join(lines) + "\n"
    if sys.stderr is sys.__stderr__:
        # Not through the stream: a thread that is stuck in it would keep Python from exiting.
        _write_directly(text)
    else:
        sys.stderr.write(text)  # The console of `dev` keeps its prompt below what is printed.


def _write_directly(text: str) -> None:
    data = memoryview(text.encode(sys.stderr.encoding, "backslashreplace"))
    while data:
        data = data[os.write(sys.stderr.fileno(), data) :]

"""Log a cause that keeps recurring, such as a wrong token, only once in a while."""

import time

from hmapdev.runtime.logs.journal import Journal

REPEAT_AFTER_SECONDS = 3600
# Strangers choose some of the text, so they must not be able to fill the log with it.
MAX_DISTINCT = 50


class Complaints:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._made: set[str] = set()
        self._since = time.monotonic()

    def make(self, text: str) -> None:
        if time.monotonic() - self._since > REPEAT_AFTER_SECONDS:
            self.forget()
        if text not in self._made and len(self._made) < MAX_DISTINCT:
            self._made.add(text)
            self._journal.record("error", "", text)

    def forget(self) -> None:
        self._made.clear()
        self._since = time.monotonic()

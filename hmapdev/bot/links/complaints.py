"""Log a cause that keeps recurring, such as a wrong token, only once in a while."""

from cachetools import TTLCache

from hmapdev.runtime.logs.journal import Journal

# Strangers choose some of the text, so they must not be able to fill the log with it.
MAX_DISTINCT = 50


class Complaints:
    def __init__(self, journal: Journal, repeat_after_seconds: float = 3600) -> None:
        self._journal = journal
        self._made: TTLCache[str, None] = TTLCache(MAX_DISTINCT, repeat_after_seconds)

    def make(self, text: str) -> None:
        if text not in self._made and len(self._made) < MAX_DISTINCT:
            self._made[text] = None
            self._journal.record("error", "", text)

    def forget(self) -> None:
        self._made.clear()

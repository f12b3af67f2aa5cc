"""How many real messages came and went on each day, and in which groups."""

import asyncio
from collections import Counter
from functools import partial

from hmapdev.bot.config import qualified
from hmapdev.bot.messages.events import Event, MessageEvent
from hmapdev.bot.messages.requests import Request
from hmapdev.runtime.services.database import Database
from hmapdev.runtime.services.usage import DAYS_KEPT, Usage
from homeagent.wire.frames import Json

# Counts are gathered for so long, so that a message costs no write of its own.
_GATHERING_SECONDS = 5
_SCHEMA = """
CREATE TABLE IF NOT EXISTS traffic (
    day TEXT NOT NULL,
    kind TEXT NOT NULL,
    "group" TEXT NOT NULL,
    messages INTEGER NOT NULL,
    PRIMARY KEY (day, kind, "group")
) WITHOUT ROWID
"""
_ADD = (
    "INSERT INTO traffic VALUES (?, ?, ?, ?) "
    "ON CONFLICT DO UPDATE SET messages = messages + excluded.messages"
)
_BY_DAY = """
SELECT day, sum(messages * (kind = 'received')) AS received, sum(messages * (kind = 'sent')) AS sent
FROM traffic WHERE day >= ? GROUP BY day ORDER BY day
"""


class Traffic:
    """Its days are those of the record of usage."""

    def __init__(self, database: Database, usage: Usage) -> None:
        self._database = database
        self._usage = usage
        self._day = ""
        self._counts: Counter[tuple[str, str]] = Counter()
        database.ensure(_SCHEMA)

    async def observe(self, request: Request, event: Event) -> None:
        if isinstance(event, MessageEvent) and not request.is_simulated:
            platform, _, group = event.speaker
            self._count("received", str(qualified(group, platform)) if group else "")

    def count_sent(self) -> None:
        self._count("sent", "")

    def store(self) -> None:
        if self._counts:
            oldest = self._usage.first_of(DAYS_KEPT)
            write = partial(self._write, self._day, self._counts, oldest)
            self._database.write_later("the count of messages", write)
            self._counts = Counter()

    async def report(self, days: int) -> Json:
        self.store()
        since = self._usage.first_of(days)
        rows = await self._database.read(partial(self._database.records, _BY_DAY, since))
        return {"since": since, "rows": rows}

    async def groups(self) -> list[str]:
        self.store()
        query = """SELECT DISTINCT "group" FROM traffic WHERE "group" != ''"""
        return await self._database.read(partial(self._database.column, query))

    def _count(self, kind: str, group: str) -> None:
        if not self._counts:
            self._day = self._usage.today()
            asyncio.get_running_loop().call_later(_GATHERING_SECONDS, self.store)
        self._counts[kind, group] += 1

    def _write(self, day: str, counts: Counter[tuple[str, str]], oldest: str) -> None:
        for key, count in counts.items():
            self._database.run(_ADD, day, *key, count)
        self._database.run("DELETE FROM traffic WHERE day < ?", oldest)

"""The one record of what models were asked, for whom, and what it cost."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from hmapdev.base.errors import HmapError
from hmapdev.runtime import clock
from hmapdev.runtime.services.database import Database
from homeagent.wire.frames import Json

# So many of the latest calls have a row each. Earlier ones are summed by day.
SINGLE_CALLS = 100_000
DAYS_KEPT = 400

Grouping = Literal["day", "plugin", "user", "group", "model"]

_SCHEMA = """
CREATE TABLE IF NOT EXISTS usage (
    id INTEGER PRIMARY KEY,
    day TEXT NOT NULL,
    plugin TEXT NOT NULL,
    user TEXT NOT NULL DEFAULT '',
    "group" TEXT NOT NULL DEFAULT '',
    model TEXT NOT NULL,
    calls INTEGER NOT NULL DEFAULT 1,
    estimated_calls INTEGER NOT NULL DEFAULT 0,
    unpriced_calls INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    known_cost REAL NOT NULL,
    -- Only the row of a single call has the rest.
    timestamp REAL,
    seconds REAL,
    cached_tokens INTEGER,
    route TEXT,
    provider TEXT,
    provider_model TEXT,
    purpose TEXT,
    session_id TEXT
);
CREATE INDEX IF NOT EXISTS usage_by_day ON usage (day)
"""
_KEYS = 'day, plugin, user, "group", model'
_AMOUNTS = "calls, estimated_calls, unpriced_calls, input_tokens, output_tokens, known_cost"
_SUMS = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in _AMOUNTS.split(", "))


class Spender(NamedTuple):
    """Whom a call is put down to. A user or a group is named as `platform:id`."""

    plugin: str = ""
    user: str = ""
    group: str = ""
    # Empty for a turn of the agent's, even one that a plugin began.
    purpose: str = ""
    session_id: str = ""
    has_user_limit: bool = False


class Spent(NamedTuple):
    """One request to a provider."""

    route: str
    model: str
    provider: str
    provider_model: str
    seconds: float
    input_tokens: int
    output_tokens: int
    cached_tokens: int | None
    is_estimated: bool
    cost: float | None


class Usage:
    def __init__(self, database: Database, timezone: Callable[[], str]) -> None:
        self._database = database
        self._timezone = timezone
        self._condensed_on = ""
        database.ensure(_SCHEMA)
        database.write_later("earlier usage", self._migrate)

    def today(self) -> str:
        return self._day_of(clock.now())

    def first_of(self, days: int) -> str:
        if not 0 < days <= DAYS_KEPT:
            raise HmapError(f"days must be from 1 to {DAYS_KEPT}")
        return (date.fromisoformat(self.today()) - timedelta(days - 1)).isoformat()

    def add(self, spender: Spender, spent: Spent) -> None:
        day = self.today()
        row: Json = spender._asdict() | spent._asdict() | {"day": day, "timestamp": clock.now()}
        del row["has_user_limit"]
        row["estimated_calls"] = row.pop("is_estimated")
        self._database.write_later("a model's usage", partial(self._insert, row))
        if self._condensed_on != day:
            self._condensed_on = day
            self._database.write_later("the sums of usage", self._condense)

    async def report(self, days: int, by: Grouping) -> Json:
        """Of today and the days before it. Days come in order, and the rest by their tokens."""
        since = self.first_of(days)
        order = "day" if by == "day" else "sum(input_tokens + output_tokens) DESC, 1"
        recent = f"{_SUMS} FROM usage WHERE day >= ?"

        def read() -> Json:
            rows = self._database.records(
                f'SELECT "{by}", {recent} GROUP BY 1 ORDER BY {order}', since
            )
            (total,) = self._database.records(f"SELECT {recent}", since)
            return {"rows": list(map(_with_totals, rows)), "total": _with_totals(total)}

        return {"since": since, "by": by} | await self._database.read(read)

    def _day_of(self, timestamp: float) -> str:
        return datetime.fromtimestamp(timestamp, ZoneInfo(self._timezone())).date().isoformat()

    def _insert(self, row: Json) -> None:
        cost = row.pop("cost")
        row |= {"known_cost": cost or 0, "unpriced_calls": cost is None}
        names, places = ", ".join(f'"{name}"' for name in row), ", ".join("?" for _ in row)
        self._database.run(f"INSERT INTO usage ({names}) VALUES ({places})", *row.values())

    def _condense(self) -> None:
        run, singles = self._database.run, "FROM usage WHERE timestamp IS NOT NULL"
        query = f"SELECT day {singles} ORDER BY day DESC LIMIT 1 OFFSET {SINGLE_CALLS - 1}"
        if edge := self._database.value(query):
            sums = f"SELECT {_KEYS}, {_SUMS} {singles} AND day < ? GROUP BY {_KEYS}"
            run(f"INSERT INTO usage ({_KEYS}, {_AMOUNTS}) {sums}", edge)
            run(f"DELETE {singles} AND day < ?", edge)
            run("DELETE FROM usage WHERE day < ? AND timestamp IS NULL", self.first_of(DAYS_KEPT))

    def _migrate(self) -> None:
        """Up to 0.2.0, only a plugin's statistics had a record. 0.1.0's has fewer columns."""
        query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'model_usage'"
        if not self._database.value(query):
            return
        for old in self._database.records("SELECT * FROM model_usage ORDER BY id"):
            self._insert(_migrated(old) | {"day": self._day_of(_plausible(old["timestamp"]))})
        self._database.run("DROP TABLE model_usage")


def _with_totals(row: Json) -> Json:
    row["known_cost"] = round(float(row["known_cost"]), 9)
    cost = None if row["unpriced_calls"] else row["known_cost"]
    return row | {"tokens": row["input_tokens"] + row["output_tokens"], "cost": cost}


def _migrated(old: Json) -> Json:
    if "task_name" not in old:
        purpose = old["plugin"] and f"plugin.{old['plugin']}"
        old |= {"task_name": old["request_type"], "request_type": purpose}
    prompt, completion, total = (
        int(_plausible(old[f"{kind}_tokens"])) for kind in ("prompt", "completion", "total")
    )
    return {
        "timestamp": old["timestamp"],
        "plugin": old["plugin"],
        "purpose": old["request_type"],
        "session_id": old.get("session_id", ""),
        "route": old["task_name"],
        "model": old.get("model_assign_name") or old["model_name"],
        "provider": old["model_api_provider_name"],
        "provider_model": old["model_name"],
        "seconds": old.get("time_cost", 0),
        "input_tokens": prompt,
        "output_tokens": max(completion, total - prompt),
        "cached_tokens": old["prompt_cache_hit_tokens"]
        if old.get("prompt_cache_enabled")
        else None,
        "cost": old.get("cost") or None,
    }


def _plausible(value: object) -> float:
    """Plugins could write anything in the old table."""
    return value if isinstance(value, int | float) and 0 <= value < 1e11 else 0

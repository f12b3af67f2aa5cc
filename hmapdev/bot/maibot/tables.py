"""Tables that plugins may query and change, with every name checked and every value bound."""

from typing import Annotated, Any

from msgspec import Meta

from hmapdev.bot.maibot.schema import TABLES, Table
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.database import Database, reads, writes
from hmapdev.runtime.services.methods import method
from homeagent.wire.frames import Json

MAX_ROWS = 10_000

_COMPARISONS = ("=", "<", "<=", ">", ">=")


class Tables:
    """A filter's key is a column, alone or with a comparison: `{"timestamp >=": 0}`."""

    def __init__(self, database: Database) -> None:
        self.database = database

    @method("table.select")
    @reads
    def select(
        self,
        table: str,
        filters: Json,
        order_by: tuple[str, ...] = (),
        limit: Annotated[int, Meta(ge=0)] = 0,
        columns: tuple[str, ...] = (),
    ) -> list[Json]:
        """A `-` before a name in `order_by` makes it descending."""
        where, values = _where(table, filters)
        wanted = ", ".join(_column(table, name) for name in columns) or "*"
        order = ", ".join(_ordering(table, name) for name in order_by or ("id",))
        most = limit if 0 < limit <= MAX_ROWS else MAX_ROWS + 1
        query = f"SELECT {wanted} FROM {table} {where} ORDER BY {order} LIMIT {most}"
        if len(rows := self.database.records(query, *values)) > MAX_ROWS:
            raise CallError(f"over {MAX_ROWS} rows match; give a limit or more filters")
        return rows

    @method("table.count")
    @reads
    def count(self, table: str, filters: Json) -> int:
        where, values = _where(table, filters)
        return int(self.database.value(f"SELECT count(*) FROM {table} {where}", *values))

    @method("table.hourly")
    @reads
    def hourly(
        self,
        table: str,
        since: float,
        by: tuple[str, ...] = (),
        sums: tuple[str, ...] = (),
        offset: int = 0,
    ) -> list[Json]:
        """A `count` and the `sums`, for each `hour` and each value of the columns `by`.

        An hour is given by its start, in a zone that is `offset` seconds ahead of UTC.
        """
        time = _column(table, "timestamp")
        groups = [_column(table, name) for name in by]
        totals = [f"sum({_column(table, name)}) AS {name}" for name in sums]
        hour = f"CAST(({time} + {offset}) / 3600 AS INTEGER) * 3600 - {offset} AS hour"
        wanted = ", ".join([hour, "count(*) AS count", *groups, *totals])
        grouping = ", ".join(["hour", *groups])
        query = f"SELECT {wanted} FROM {table} WHERE {time} >= ? GROUP BY {grouping}"
        return self.database.records(query, since)

    @method("table.insert")
    @writes
    def insert(self, table: str, data: Json) -> int:
        return insert_row(self.database, table, data)

    @method("table.update")
    @writes
    def update(self, table: str, data: Json, filters: Json) -> int:
        where, values = _where(table, _some(filters, "filters"))
        changes = ", ".join(f"{_column(table, name)} = ?" for name in _some(data, "data"))
        query = f"UPDATE {table} SET {changes} {where}"
        return self.database.run(query, *map(_bindable, data.values()), *values).rowcount

    @method("table.delete")
    @writes
    def delete(self, table: str, filters: Json) -> int:
        where, values = _where(table, _some(filters, "filters"))
        return self.database.run(f"DELETE FROM {table} {where}", *values).rowcount


def insert_row(database: Database, table: str, data: Json) -> int:
    """Gives the new row's id."""
    names = ", ".join(_column(table, name) for name in _some(data, "data"))
    if (bound := TABLES[table].bound) and "id" in data:
        raise CallError(f"{table} numbers its own rows, so a new one cannot be given an id")
    places = ", ".join("?" for _ in data)
    query = f"INSERT INTO {table} ({names}) VALUES ({places})"
    row = database.run(query, *map(_bindable, data.values())).lastrowid or 0
    if bound:
        database.run(f"DELETE FROM {table} WHERE id <= ?", row - bound)
    return row


def _some(given: Json, what: str) -> Json:
    if not given:
        raise CallError(f"{what} must not be empty")
    return given


def _column(table: str, name: str) -> str:
    if name != "id" and name not in (columns := _table(table).columns):
        raise CallError(f"{table} has no column {name!r}, only: id, {', '.join(columns)}")
    return name


def _ordering(table: str, name: str) -> str:
    return f"{_column(table, name[1:])} DESC" if name.startswith("-") else _column(table, name)


def _table(name: str) -> Table:
    if name not in TABLES:
        raise CallError(f"there is no table {name!r}")
    return TABLES[name]


def _where(table: str, filters: Json) -> tuple[str, list[Any]]:
    _table(table)
    terms = []
    for key in filters:
        name, _, comparison = key.partition(" ")
        comparison = comparison or "="
        if comparison not in _COMPARISONS:
            raise CallError(f"cannot filter by {key!r}")
        terms.append(f"{_column(table, name)} {comparison} ?")
    where = f"WHERE {' AND '.join(terms)}" if terms else ""
    return where, [_bindable(value) for value in filters.values()]


def _bindable(value: Any) -> Any:
    """The columns hold no NULL: an absent value is empty text."""
    if value is None:
        return ""
    return codec.as_text(value) if isinstance(value, dict | list) else value

"""Tables that plugins may query and change, with every name checked and every value bound."""

from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.database import Database
from hmapdev.runtime.services.methods import method
from homeagent.wire.frames import Json

MAX_ROWS = 10_000

_COMPARISONS = ("=", "<", "<=", ">", ">=")


class Table(NamedTuple):
    # Each column's SQL declaration. Every table also has `id`.
    columns: dict[str, str]
    indexes: tuple[str, ...] = ()
    # Beyond this many rows, the oldest go. 0 is no bound.
    bound: int = 0


def _texts(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "TEXT NOT NULL DEFAULT ''")


def _numbers(names: str, kind: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), f"{kind} NOT NULL DEFAULT 0")


_KEY = "TEXT NOT NULL UNIQUE"
_PLACE = _texts("platform account_id scope group_id group_name")
_USER = _texts("user_id user_nickname user_cardname")

TABLES = {
    "chats": Table({"session_id": _KEY} | _PLACE | _USER, ("group_id, user_id",)),
    "messages": Table(
        _texts("message_id session_id processed_plain_text segments extra")
        | (_PLACE | _USER | _numbers("timestamp", "REAL") | _numbers("is_bot", "INTEGER")),
        ("session_id, timestamp", "timestamp", "message_id"),
        100_000,
    ),
    "persons": Table(
        {"person_id": _KEY}
        | _texts("platform user_id user_nickname person_name name_reason memory_points")
        | _numbers("first_known_time last_known_time", "REAL")
        | _numbers("know_counts", "INTEGER"),
        ("person_name",),
    ),
    "model_usage": Table(
        _texts("plugin request_type model_name model_api_provider_name")
        | _numbers("timestamp", "REAL")
        | _numbers("prompt_tokens completion_tokens total_tokens", "INTEGER"),
        ("timestamp",),
        100_000,
    ),
    "emojis": Table({"hash": _KEY} | _texts("description emotion base64")),
}


class Tables:
    """A filter's key is a column, alone or with a comparison: `{"timestamp >=": 0}`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        for name, table in TABLES.items():
            columns = ", ".join(map(" ".join, table.columns.items()))
            database.ensure(
                f"CREATE TABLE IF NOT EXISTS {name} (id INTEGER PRIMARY KEY, {columns})"
            )
            for index in table.indexes:
                title = f"{name}_by_{index.partition(',')[0]}"
                database.ensure(f"CREATE INDEX IF NOT EXISTS {title} ON {name} ({index})")

    @method("table.select")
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
        order = ", ".join(
            _column(table, name.removeprefix("-")) + " DESC" * name.startswith("-")
            for name in order_by or ("id",)
        )
        most = limit if 0 < limit <= MAX_ROWS else MAX_ROWS + 1
        query = f"SELECT {wanted} FROM {table} {where} ORDER BY {order} LIMIT {most}"
        if len(rows := self._database.records(query, *values)) > MAX_ROWS:
            raise CallError(f"over {MAX_ROWS} rows match; give a limit or more filters")
        return rows

    @method("table.count")
    def count(self, table: str, filters: Json) -> int:
        where, values = _where(table, filters)
        return int(self._database.value(f"SELECT count(*) FROM {table} {where}", *values))

    @method("table.insert")
    def insert(self, table: str, data: Json) -> int:
        """Gives the new row's id."""
        names = ", ".join(_column(table, name) for name in _some(data, "data"))
        if (bound := TABLES[table].bound) and "id" in data:
            raise CallError(f"{table} numbers its own rows, so a new one cannot be given an id")
        query = f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(data))})"
        row = self._database.run(query, *map(_bindable, data.values())).lastrowid or 0
        if bound:
            self._database.run(f"DELETE FROM {table} WHERE id <= ?", row - bound)
        return row

    @method("table.update")
    def update(self, table: str, data: Json, filters: Json) -> int:
        where, values = _where(table, _some(filters, "filters"))
        changes = ", ".join(f"{_column(table, name)} = ?" for name in _some(data, "data"))
        query = f"UPDATE {table} SET {changes} {where}"
        return self._database.run(query, *map(_bindable, data.values()), *values).rowcount

    @method("table.delete")
    def delete(self, table: str, filters: Json) -> int:
        where, values = _where(table, _some(filters, "filters"))
        return self._database.run(f"DELETE FROM {table} {where}", *values).rowcount


def _some(given: Json, what: str) -> Json:
    if not given:
        raise CallError(f"{what} must not be empty")
    return given


def _column(table: str, name: str) -> str:
    if name != "id" and name not in (columns := _table(table).columns):
        raise CallError(f"{table} has no column {name!r}, only: id, {', '.join(columns)}")
    return name


def _table(name: str) -> Table:
    if name not in TABLES:
        raise CallError(f"there is no table {name!r}")
    return TABLES[name]


def _where(table: str, filters: Json) -> tuple[str, list[Any]]:
    _table(table)
    terms = []
    for key in filters:
        name, _, comparison = key.partition(" ")
        if (comparison := comparison or "=") not in _COMPARISONS:
            raise CallError(f"cannot filter by {key!r}")
        terms.append(f"{_column(table, name)} {comparison} ?")
    return f"WHERE {' AND '.join(terms)}" if terms else "", list(map(_bindable, filters.values()))


def _bindable(value: Any) -> Any:
    """The columns hold no NULL: an absent value is empty text."""
    if value is None:
        return ""
    return codec.as_text(value) if isinstance(value, dict | list) else value

"""The home's one SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hmapdev.base.documents import require_format
from hmapdev.base.errors import HmapError

FORMAT = 1

_LOG_KEPT = 4 << 20


class Database:
    """Opened on first use. Each service creates its own tables with `ensure`."""

    def __init__(self, path: Path | None) -> None:
        """Without a path, the database is in memory."""
        self._path = path
        self._schemas: list[str] = []
        self._connection: sqlite3.Connection | None = None

    def ensure(self, schema: str) -> None:
        self._schemas.append(schema)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        return self._ready().execute(statement, values)

    def column(self, statement: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.run(statement, *values)]

    def value(self, statement: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(statement, *values)), None)

    def records(self, statement: str, *values: Any) -> list[dict[str, Any]]:
        cursor = self.run(statement, *values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nothing inside may await: the connection is shared. An inner one joins the outer."""
        connection = self._ready()
        if connection.in_transaction:
            yield
            return
        with connection:
            connection.execute("BEGIN")
            yield

    def _ready(self) -> sqlite3.Connection:
        try:
            self._connection = self._connection or self._open()
            if self._schemas:
                self._connection.executescript(f"BEGIN;{';'.join(self._schemas)};COMMIT")
                self._schemas.clear()
        except sqlite3.DatabaseError as error:
            if self._connection:
                self._connection.rollback()
            raise HmapError(f"{self._path}: {error}") from None
        return self._connection

    def _open(self) -> sqlite3.Connection:
        if self._path:
            self._path.touch(mode=0o600)  # Settings may be secret.
        connection = sqlite3.connect(self._path or ":memory:", isolation_level=None)
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            connection.close()
        require_format(found, FORMAT, self._path)
        if connection.execute("PRAGMA auto_vacuum").fetchone() == (0,):
            # So that the file shrinks when records go. It takes effect only through a rewrite.
            connection.execute("PRAGMA auto_vacuum = FULL")
            connection.execute("VACUUM")
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_KEPT}")
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA user_version = {FORMAT}")
        return connection

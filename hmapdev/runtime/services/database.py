"""The home's one SQLite file, and the threads that keep its work off the event loop."""

import asyncio
import errno
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from hmapdev.base.documents import require_format
from hmapdev.base.errors import HmapError
from hmapdev.runtime.home.room import require_room
from hmapdev.runtime.services.methods import serving
from hmapdev.runtime.tasks import report_failure

Params = ParamSpec("Params")
Result = TypeVar("Result")

FORMAT = 1

_LOG_KEPT = 4 << 20
_BUSY_SECONDS = 60
_DISK_ERRORS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_IF_DAMAGED = "If it is damaged, restore a backup, or move it away and lose all that it holds."


class Database:
    """Opened on first use, by each thread for itself. Services make their tables with `ensure`.

    Queries block, so work that grows with what is stored goes through `read` or `write`.
    """

    def __init__(self, path: Path, *, is_temporary: bool = False) -> None:
        self._path = path
        self._is_temporary = is_temporary
        self._schemas: list[str] = []
        self._connections: dict[int, sqlite3.Connection] = {}
        self._preparing = threading.Lock()
        self._readers = ThreadPoolExecutor(thread_name_prefix="database reader")
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="database writer")
        self._last_write: list[Future[Any]] = []
        # Each plugin's requests go one at a time, so that none can fill the threads.
        self.turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def ensure(self, schema: str) -> None:
        self._schemas.append(schema)

    def close(self) -> None:
        """Writes that are still waiting are made first."""
        self._readers.shutdown(cancel_futures=True)
        self._writer.shutdown()
        for connection in self._connections.values():
            connection.close()

    def read(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Call `work` in a thread, beside other reads and after the writes begun so far."""
        earlier = self._last_write

        def read() -> Result:
            wait(earlier)
            with self._begun("DEFERRED"):
                return work()

        return asyncio.wrap_future(self._readers.submit(read))

    def write(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Call `work` in a thread, as one transaction. Writes are made in order, awaited or not."""

        def write() -> Result:
            with self.transaction():
                return work()

        self._last_write = [future := self._writer.submit(write)]
        return asyncio.shield(asyncio.wrap_future(future))

    def write_later(self, what: str, work: Callable[[], object]) -> None:
        """A write that nobody waits for. A failure, as on a full disk, is only logged."""

        def report(done: asyncio.Future[object]) -> None:
            if error := done.exception():
                report_failure(f"recording {what}", error)

        self.write(work).add_done_callback(report)

    async def caught_up(self) -> None:
        """Wait for the writes begun so far, as a write that is made on the loop otherwise would."""
        for future in self._last_write:
            if not future.done():
                await asyncio.wrap_future(self._writer.submit(lambda: None))

    def run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        try:
            return self._ready().execute(statement, values)
        except sqlite3.OperationalError as error:
            raise self._of_the_disk(error) or error from None

    def column(self, statement: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.run(statement, *values)]

    def value(self, statement: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(statement, *values)), None)

    def records(self, statement: str, *values: Any) -> list[dict[str, Any]]:
        cursor = self.run(statement, *values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def transaction(self) -> AbstractContextManager[None]:
        """Nothing inside may await: a thread has one connection. An inner one joins the outer."""
        return self._begun("IMMEDIATE")

    @contextmanager
    def _begun(self, kind: str) -> Iterator[None]:
        connection = self._ready()
        if connection.in_transaction:
            yield
            return
        try:
            with connection:
                connection.execute(f"BEGIN {kind}")
                yield
        except sqlite3.OperationalError as error:
            raise self._of_the_disk(error) or error from None

    def _of_the_disk(self, error: sqlite3.DatabaseError) -> OSError | None:
        """SQLite has several words for a disk that takes no more, and the system has one."""
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DISK_ERRORS:
            try:
                require_room(self._path.parent)
            except OSError as cause:
                return cause
            return OSError(errno.EIO, str(error), str(self._path))
        return None

    def _ready(self) -> sqlite3.Connection:
        thread = threading.get_ident()
        connection = self._connections.get(thread)
        if connection and (connection.in_transaction or not self._schemas):
            return connection
        with self._preparing:
            try:
                connection = self._connections[thread] = connection or self._open()
                if schemas := self._schemas[:]:
                    connection.executescript(f"BEGIN IMMEDIATE;{';'.join(schemas)};COMMIT")
                    del self._schemas[: len(schemas)]
            except sqlite3.DatabaseError as error:
                if connection:
                    connection.rollback()
                failure = HmapError(f"{self._path}: {error}", hint=_IF_DAMAGED)
                raise self._of_the_disk(error) or failure from None
        return connection

    def _open(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._path.touch(mode=0o600)  # Settings may be secret.
        connection = sqlite3.connect(
            self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            connection.close()
        require_format(found, FORMAT, self._path)
        connection.execute(f"PRAGMA synchronous = {'OFF' if self._is_temporary else 'NORMAL'}")
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_KEPT}")
        if not self._connections:
            if connection.execute("PRAGMA auto_vacuum").fetchone() == (0,):
                # So that the file shrinks when records go. It takes effect only through a rewrite.
                connection.execute("PRAGMA auto_vacuum = FULL")
                connection.execute("VACUUM")
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA user_version = {FORMAT}")
        return connection


class _Service(Protocol):
    database: Database


Service = TypeVar("Service", bound=_Service)
_Blocking = Callable[Concatenate[Service, Params], Result]
_Awaited = Callable[Concatenate[Service, Params], Coroutine[Any, Any, Result]]


def reads(method: _Blocking[Service, Params, Result]) -> _Awaited[Service, Params, Result]:
    """Make a service's method a coroutine, whose body runs by `Database.read`."""
    return _in_thread(method, Database.read)


def writes(method: _Blocking[Service, Params, Result]) -> _Awaited[Service, Params, Result]:
    """The same, by `Database.write`."""
    return _in_thread(method, Database.write)


def _in_thread(
    method: _Blocking[Service, Params, Result],
    submit: Callable[[Database, Callable[[], Result]], Awaitable[Result]],
) -> _Awaited[Service, Params, Result]:
    @wraps(method)
    async def call(service: Service, /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        caller = serving.get()
        async with service.database.turns[caller.name if caller else ""]:
            return await submit(service.database, partial(method, service, *args, **kwargs))

    return call

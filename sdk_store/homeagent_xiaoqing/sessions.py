"""Change sessions in transactions: all of a handler's edits are kept, or none."""

import asyncio
import inspect
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any, Protocol
from weakref import WeakValueDictionary

from homeagent.chatlink import ChatLink
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_xiaoqing.session import Key, Session, from_record, to_record

Version = tuple[str, int]


class Store(Protocol):
    async def read(self, key: Key, touch: bool) -> x.Session | None: ...

    async def write(self, key: Key, record: x.Session | None, replaces: Version | None) -> None: ...

    async def read_all(self) -> dict[Key, x.Session]: ...


class RuntimeStore:
    def __init__(self, chat: ChatLink) -> None:
        self._chat = chat

    async def read(self, key: Key, touch: bool) -> x.Session | None:
        wanted = x.SessionRead(user_id=key[0], group_id=key[1], touch=touch)
        return await self._chat.call(x.READ_SESSION, wanted)

    async def write(self, key: Key, record: x.Session | None, replaces: Version | None) -> None:
        write = x.SessionWrite(user_id=key[0], group_id=key[1], session=record, replaces=replaces)
        await self._chat.call(x.WRITE_SESSION, write)

    async def read_all(self) -> dict[Key, x.Session]:
        wanted = x.ServiceCall(name="xiaoqing.sessions", arguments={})
        found = await self._chat.call(x.CALL_SERVICE, wanted)
        return {(each["user_id"], each["group_id"]): each["session"] for each in found}


class LocalStore:
    """For callers that are in no chat. No other process writes, so versions cannot clash."""

    def __init__(self) -> None:
        self._records: dict[Key, x.Session] = {}

    async def read(self, key: Key, touch: bool) -> x.Session | None:
        record = self._records.get(key)
        if not record or time.time() - record["updated_at"] > record["timeout"]:
            return None
        if touch:
            record["updated_at"] = time.time()
        return record

    async def write(self, key: Key, record: x.Session | None, replaces: Version | None) -> None:
        self._records.pop(key, None)
        if record:
            self._records[key] = record

    async def read_all(self) -> dict[Key, x.Session]:
        return {key: record for key in self._records if (record := await self.read(key, False))}


class Transaction:
    def __init__(self, key: Key, session: Session | None) -> None:
        self.key = key
        self.session = session
        self.is_open = True
        self.is_update = False
        # Orders the transactions that begin inside this one.
        self.lock = asyncio.Lock()


_enclosing: ContextVar[tuple[Transaction, ...]] = ContextVar("transactions", default=())


def _pending(key: Key) -> Transaction | None:
    # A task that was started inside a transaction may outlive it.
    return next((each for each in _enclosing.get() if each.is_open and each.key == key), None)


class Sessions:
    """A plugin has this as `context.session_manager`."""

    def __init__(self, store: Store, plugin: str, default_timeout: Callable[[], float]) -> None:
        self._store, self._plugin, self._default_timeout = store, plugin, default_timeout
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()

    async def create(
        self,
        user_id: x.Id,
        group_id: x.Id | None,
        plugin_name: str = "",
        initial_data: Json | None = None,
        timeout: float | None = None,
    ) -> Session:
        key, data = (user_id, group_id), {} if initial_data is None else initial_data
        timeout = self._default_timeout() if timeout is None else timeout
        record = to_record(Session(*key, plugin_name or self._plugin, data, timeout))
        async with self.transaction(key) as transaction:
            transaction.session = from_record(key, record)
        return from_record(key, record)

    async def get(self, user_id: x.Id, group_id: x.Id | None) -> Session | None:
        return await self._copy((user_id, group_id), touch=True)

    async def peek(self, user_id: x.Id, group_id: x.Id | None) -> Session | None:
        """Unlike `get`, it leaves the idle time running."""
        return await self._copy((user_id, group_id), touch=False)

    async def get_all_sessions(self, plugin_name: str | None = None) -> list[Session]:
        records = (await self._store.read_all()).items()
        return [
            from_record(key, each) for key, each in records if plugin_name in (None, each["plugin"])
        ]

    async def list_user_sessions(self, user_id: x.Id) -> list[Session]:
        return [session for session in await self.get_all_sessions() if session.user_id == user_id]

    async def count(self) -> int:
        return len(await self._store.read_all())

    async def cleanup_expired(self) -> int:
        """How many were left to remove: none, since a session is gone once it has expired."""
        return 0

    async def _copy(self, key: Key, touch: bool) -> Session | None:
        if pending := _pending(key):
            record = to_record(pending.session) if pending.session else None
        else:
            record = await self._store.read(key, touch)
        return from_record(key, record) if record else None

    async def exists(self, user_id: x.Id, group_id: x.Id | None) -> bool:
        key = user_id, group_id
        pending = _pending(key)
        return bool(pending.session if pending else await self._store.read(key, False))

    async def delete(self, user_id: x.Id, group_id: x.Id | None) -> bool:
        async with self.transaction((user_id, group_id)) as transaction:
            ended, transaction.session = transaction.session, None
        return ended is not None

    async def update(
        self, user_id: x.Id, group_id: x.Id | None, callback: Callable[[Session], Any]
    ) -> Any:
        key = user_id, group_id
        if (pending := _pending(key)) and pending.is_update:
            raise RuntimeError("update_session cannot be nested")
        async with self.transaction(key) as transaction:
            transaction.is_update = True
            result = callback(transaction.session) if transaction.session else None
            if inspect.isawaitable(result) and not asyncio.isfuture(result):
                result = await result
            if asyncio.isfuture(result):
                result.cancel()
                raise TypeError("the callback of update_session may not return a Task or Future")
        return result

    @asynccontextmanager
    async def transaction(self, key: Key) -> AsyncIterator[Transaction]:
        """Inside another on the same key, it edits that one's working copy, or rolls it back."""
        outer = _pending(key)
        async with outer.lock if outer else self._locks.setdefault(key, asyncio.Lock()):
            if outer is _pending(key):
                async with self._nested(outer) if outer else self._stored(key) as transaction:
                    token = _enclosing.set((transaction, *_enclosing.get()))
                    try:
                        yield transaction
                    finally:
                        transaction.is_open = False
                        _enclosing.reset(token)
                return
        async with self.transaction(key) as transaction:  # The outer one ended meanwhile.
            yield transaction

    @asynccontextmanager
    async def _stored(self, key: Key) -> AsyncIterator[Transaction]:
        record = await self._store.read(key, False)
        original = from_record(key, record) if record else None
        transaction = Transaction(key, original)
        yield transaction
        # A task that the handler started may be in the middle of an update.
        async with transaction.lock:
            session, replaces = transaction.session, None
            if record and session and session is original:
                replaces = record["session_id"], record["version"]
                session.update()
                session.version = record["version"] + 1
            if record or session:
                await self._store.write(key, to_record(session) if session else None, replaces)

    @asynccontextmanager
    async def _nested(self, outer: Transaction) -> AsyncIterator[Transaction]:
        working = outer.session
        backup = to_record(working) if working else None
        transaction = Transaction(outer.key, working)
        try:
            yield transaction
            if transaction.session:
                to_record(transaction.session)
        except BaseException:
            if working and backup:
                vars(working).update(vars(from_record(outer.key, backup)))
            raise
        outer.session = transaction.session

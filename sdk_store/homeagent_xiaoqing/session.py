"""One conversation's record, and the form in which the runtime keeps it."""

import json
import os
import time
from dataclasses import dataclass, field
from typing import Any

from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_xiaoqing.limits import positive_number

MAX_DEPTH = 64
MAX_NODES = 100_000

Key = tuple[x.Id, x.Id | None]


@dataclass
class Session:
    user_id: x.Id
    group_id: x.Id | None
    plugin_name: str
    data: Json
    timeout: float
    state: str = "active"
    session_id: str = field(default_factory=lambda: os.urandom(16).hex())
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)
    version: int = 0

    def get(self, key: str, default: Any = None) -> Any:
        return self.data.get(key, default)

    def set(self, key: str, value: Any) -> None:
        self.data[key] = value
        self.update()

    def delete(self, key: str) -> bool:
        if existed := key in self.data:
            del self.data[key]
            self.update()
        return existed

    def clear(self) -> None:
        self.data.clear()
        self.update()

    def update(self) -> None:
        self.updated_at = time.time()
        self.version += 1

    def get_remaining_time(self) -> float:
        return max(0.0, self.updated_at + self.timeout - time.time())

    def is_expired(self) -> bool:
        return not self.get_remaining_time()

    def is_active(self) -> bool:
        return self.state == "active" and not self.is_expired()

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self.set(key, value)

    def __contains__(self, key: str) -> bool:
        return key in self.data


def to_record(session: Session) -> x.Session:
    """Raises TypeError or ValueError for what a session may not hold."""
    if type(session.data) is not dict:
        raise TypeError("a session's data must be a dict")
    return x.Session(
        plugin=session.plugin_name,
        session_id=session.session_id,
        # As text, NaN, long integers and half surrogates survive whatever carries them.
        data=json.dumps([session.state, _tagged(session.data)]),
        timeout=positive_number("timeout", session.timeout),
        created_at=session.created_at,
        updated_at=session.updated_at,
        version=session.version,
    )


def from_record(key: Key, record: x.Session) -> Session:
    fields: Json = dict(record)
    state, data, stored = "active", dict[str, Any](), fields.pop("data")
    if isinstance(stored, str):  # Otherwise its plugin is of another family.
        state, data = json.loads(stored, object_hook=_untagged)
    return Session(*key, fields.pop("plugin"), data, state=state, **fields)


def _tagged(data: Json) -> Any:
    """What JSON lacks, and so every dict too, becomes an object whose one key names the type."""
    count = 0

    def tag(value: Any, depth: int) -> Any:
        nonlocal count
        count += 1
        if depth > MAX_DEPTH or count > MAX_NODES:
            limits = f"over {MAX_DEPTH} levels or {MAX_NODES:,} values"
            raise ValueError(f"a session's data has {limits}, or holds itself")
        kind = type(value)
        if value is None or kind in (str, int, float, bool):
            return value
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind in (list, tuple):
            items = [tag(item, depth + 1) for item in value]
            return items if kind is list else {"tuple": items}
        if kind is not dict:
            raise TypeError(f"a session cannot hold a {kind.__name__}")
        if any(type(key) is not str for key in value):
            raise TypeError("the keys of a session's dicts must be str")
        return {"dict": [[key, tag(item, depth + 1)] for key, item in value.items()]}

    return tag(data, 0)


def _untagged(tagged: Json) -> Any:
    ((kind, content),) = tagged.items()
    if kind == "bytes":
        return bytes.fromhex(content)
    return tuple(content) if kind == "tuple" else dict(content)

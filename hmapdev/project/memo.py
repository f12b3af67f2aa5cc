"""Remember between runs what was learnt from a project's files."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from hmapdev import __version__
from hmapdev.base import cache
from hmapdev.base.files import write_atomic

T = TypeVar("T")


class Memo(Generic[T]):
    def __init__(self, known: dict[str, tuple[str, T]]) -> None:
        self._known = known
        self.used: dict[str, tuple[str, T]] = {}

    def get(self, key: str, stamp: str, learn: Callable[..., T], *args: object) -> T:
        """`learn(*args)`, or its earlier result for the same `key` and `stamp`."""
        is_known = stamp and key in self._known and self._known[key][0] == stamp
        self.used[key] = self._known[key] if is_known else (stamp, learn(*args))
        return self.used[key][1]

    def last(self, key: str) -> T | None:
        """The earlier result for `key`, which may be outdated."""
        return self._known[key][1] if key in self._known else None


@contextmanager
def remembering(root: Path, topic: str, kind: type[T]) -> Iterator[Memo[T]]:
    """A missing, damaged or read-only cache costs only time."""
    identity = ascii((str(root), topic, __version__, sys.version))
    path = cache.section("checks") / hashlib.sha256(identity.encode()).hexdigest()
    layout: Any = dict[str, tuple[str, kind]]  # type: ignore[valid-type]
    try:
        known = msgspec.msgpack.decode(path.read_bytes(), type=layout)
    except (OSError, ValueError):
        known = {}
    memo: Memo[T] = Memo(known)
    yield memo
    if memo.used != known:
        with suppress(OSError, UnicodeEncodeError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(path, msgspec.msgpack.encode(memo.used))
            cache.prune()

"""What simulated users and the bot have said to each other, and how such users are told apart.

A simulated user, group or account has an id that QQ never gives out, so nothing that a plugin
stores about one can be taken for a real person's, and whatever is sent to one ends here.
"""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from hmapdev.bot.outgoing import failed, is_query
from hmapdev.runtime import codec
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

# Above any QQ number, and below the largest whole number that a browser keeps exactly.
FIRST_ID = 9_000_000_000_000_000
ID_SPAN = 1_000_000_000_000
# A simulated request is known by its id even after it is over.
REQUEST_PREFIX = "sim-"

_END_OF_IDS = FIRST_ID + ID_SPAN
_ID_LENGTH = len(str(FIRST_ID))

MAX_LINES = 5000
MAX_SIZE = 64 << 20


def any_simulated(ids: Iterable[object]) -> bool:
    for given in filter(None, ids):
        if type(given) is str and len(given) == _ID_LENGTH and given.isdecimal():
            given = int(given)
        if type(given) is int and FIRST_ID <= given < _END_OF_IDS:
            return True
    return False


class Transcript:
    """Each line has a `number` that grows, a `time`, and a `kind` that says what else it has."""

    def __init__(self) -> None:
        self._lines: deque[tuple[Json, int]] = deque()
        self._size = 0
        self._numbers = itertools.count(1)
        self._growth = asyncio.Event()

    def add(self, kind: str, **facts: object) -> Json:
        line = {"number": next(self._numbers), "time": time.time(), "kind": kind, **facts}
        size = len(codec.dumps(line))
        self._lines.append((line, size))
        self._size += size
        while len(self._lines) > 1 and (len(self._lines) > MAX_LINES or self._size > MAX_SIZE):
            self._size -= self._lines.popleft()[1]
        self._growth.set()
        self._growth = asyncio.Event()
        return line

    def take(self, action: Json, request_id: str) -> x.Sent:
        """Stand in for a QQ client."""
        if is_query(action["action"]):
            return failed("a simulated chat has no QQ client to ask")
        # A job has a request too, but answers no message.
        answered = request_id if request_id.startswith(REQUEST_PREFIX) else ""
        line = self.add("action", request_id=answered, **action)
        return {"status": "sent", "data": {"message_id": FIRST_ID + line["number"]}}

    @property
    def last_number(self) -> int:
        return int(self._lines[-1][0]["number"]) if self._lines else 0

    def after(self, number: int) -> list[Json]:
        return [line for line, _ in self._lines if line["number"] > number]

    async def wait_beyond(self, number: int, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.last_number <= number:
                    await self._growth.wait()

"""Requests to a plugin, each of which ends: with an answer, a timeout or the plugin's death."""

import asyncio
import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from msgspec import Struct

from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError, CallTimeoutError, UnavailableError
from hmapdev.runtime.process.pipes import PipeReader, PipeWriter
from hmapdev.runtime.process.timeouts import RECHECK_SECONDS, Pause, Timeouts, pause
from homeagent.wire import WireError, frames
from homeagent.wire.frames import Json

MAX_BACKLOG = 64 << 20

# Makes the caller's value of an answer. It runs even for a late one, which may bring a block.
Settle = Callable[[Json], Any]


# Collects the pictures and sounds that a plugin shows while it answers this task's calls.
shown: ContextVar[list[Json] | None] = ContextVar("shown", default=None)


def result_of(answer: Json) -> Any:
    if answer.get("error"):
        raise CallError(str(answer["error"]))
    return answer.get("result")


class Listener(NamedTuple):
    """Where a link sends what is not an answer."""

    serve: Callable[[Json], None]
    # Takes lines that are not frames, and gives whether they are a flood.
    print: Callable[[bytes], bool]
    # Takes the text of each error that the plugin answers with.
    explain: Callable[[str], None]
    # Takes the block of a call that is over.
    release: Callable[[int], None]
    kill: Callable[[str], None]


class Cancelling(NamedTuple):
    """How to ask a plugin to give up a call."""

    method: str
    id_key: str
    # How many calls in a row may then stay unanswered before the plugin counts as stuck.
    strikes: int = 1


class _Pending(Struct):
    method: str
    waiter: asyncio.Future[Any]
    settle: Settle
    timer: asyncio.TimerHandle | None
    # The call's block. Only the answer frees it: until then the plugin may still write there.
    block: int
    shown: list[Json] | None
    pause: Pause
    # How much of that has been allowed for.
    paused: float
    overdue: bool = False


class ControlLink:
    def __init__(
        self, stdin: int, stdout: int, listener: Listener, grace: float, timeouts: Timeouts
    ) -> None:
        self.cancelling: Cancelling | None = None
        self.pause = Pause()
        self._strikes = 0
        self._loop = asyncio.get_running_loop()
        self._listener = listener
        self._grace = grace
        self._timeouts = timeouts
        self._writer = PipeWriter(stdin)
        self._reader = PipeReader(stdout, self._receive)
        self._frames = frames.FrameReader(codec.loads)
        self._pending: dict[int, _Pending] = {}
        self._last_id = 0
        self._closed_because = ""
        self._idle: asyncio.Event | None = None

    def request(
        self, method: str, params: Any, timeout: float, settle: Settle = result_of, block: int = 0
    ) -> asyncio.Future[Any]:
        if self._closed_because:
            raise UnavailableError(self._closed_because)
        self._last_id += 1
        self.send({"id": self._last_id, "method": method, "params": params})
        waiter, timer = self._loop.create_future(), self._expire_after(timeout, self._last_id)
        own = pause.get() or self.pause
        self._pending[self._last_id] = _Pending(
            method, waiter, settle, timer, block, shown.get(), own, own.seconds
        )
        return waiter

    def send(self, frame: Json) -> None:
        # Waking a process is dear, and one that has calls in hand can wait for a batch.
        self._writer.write(frames.encode(frame, codec.dumps), gather=bool(self._pending))
        if len(self._writer.backlog) > MAX_BACKLOG:
            self._writer.close()
            self._listener.kill("it stopped reading its input")

    def show(self, blocks: list[Json], call_id: int) -> None:
        """Give media to the caller that it is meant for, and never to another chat's."""
        if call_id in self._pending:
            calls = [self._pending[call_id]]
        else:  # Only our own SDK says which call it means.
            calls = [call for call in self._pending.values() if call.method.endswith(".invoke")]
        collectors = [call.shown for call in calls if call.shown is not None]
        if len(collectors) > 1:
            raise CallError("several of the plugin's tools are running, and any could be meant")
        for collector in collectors:
            collector[:] = blocks

    def cancel_abandoned(self, method: str) -> None:
        """Ask the plugin to give up those calls for which nobody waits any more."""
        for request_id, pending in list(self._pending.items()):
            if pending.method == method and pending.waiter.cancelled():
                self._cancel(request_id, "the caller gave up")

    async def drained(self) -> None:
        while self._pending:
            self._idle = self._idle or asyncio.Event()
            await self._idle.wait()

    def close_input(self) -> None:
        self._writer.close()

    def close(self, reason: str) -> None:
        self._closed_because = reason
        self._writer.close()
        self._reader.close()
        for pending in self._pending.values():
            if pending.timer:
                pending.timer.cancel()
            if not pending.waiter.done():
                pending.waiter.set_exception(UnavailableError(reason))
        self._pending.clear()
        self._note_idle()

    def _receive(self, data: bytes) -> bool:
        printed = []
        try:
            for frame in self._frames.feed(data):
                if isinstance(frame, bytes):
                    printed.append(frame)
                elif "method" in frame:
                    self._listener.serve(frame)
                elif pending := self._pending.pop(frame["id"], None):
                    self._settle(pending, frame)
        except WireError as error:
            self._frames = frames.FrameReader(codec.loads)
            self._listener.kill(f"it wrote an oversized line ({error})")
        return self._listener.print(b"\n".join(printed)) if printed else False

    def _settle(self, pending: _Pending, answer: Json) -> None:
        if "error" in answer:
            self._listener.explain(str(answer["error"]))
        try:
            value = pending.settle(answer)
        except (CallError, ValueError, RecursionError) as error:
            if not pending.waiter.done():
                garbled = CallError(f"{pending.method}: the result is not JSON: {error}")
                pending.waiter.set_exception(error if isinstance(error, CallError) else garbled)
        else:
            if not pending.waiter.done():
                pending.waiter.set_result(value)
        if pending.overdue:
            self._strikes = 0
        self._finish(pending)

    def _finish(self, pending: _Pending) -> None:
        if pending.timer:
            pending.timer.cancel()
        if pending.block:
            self._listener.release(pending.block)
        if self._idle:
            self._note_idle()

    def _note_idle(self) -> None:
        if self._idle and not self._pending:
            self._idle.set()
            self._idle = None

    def _expire_after(self, seconds: float, request_id: int) -> asyncio.TimerHandle | None:
        if seconds == math.inf:
            return None
        return self._loop.call_later(seconds, self._expire, request_id)

    def _expire(self, request_id: int) -> None:
        pending = self._pending[request_id]
        if self._timeouts.are_suspended:
            pending.timer = self._expire_after(RECHECK_SECONDS, request_id)
        elif (paused := pending.pause.seconds) > pending.paused:
            owed, pending.paused = paused - pending.paused, paused
            pending.timer = self._expire_after(max(owed, RECHECK_SECONDS), request_id)
        elif pending.overdue:
            self._strike(request_id, pending)
        else:
            self._time_out(request_id, pending)

    def _time_out(self, request_id: int, pending: _Pending) -> None:
        pending.overdue, pending.timer = True, self._expire_after(self._grace, request_id)
        if not pending.waiter.done():
            pending.waiter.set_exception(CallTimeoutError(f"{pending.method} timed out"))
        self._cancel(request_id, "the call timed out")

    def _cancel(self, request_id: int, reason: str) -> None:
        if self.cancelling:
            params = {self.cancelling.id_key: request_id, "reason": reason}
            self.send({"method": self.cancelling.method, "params": params})

    def _strike(self, request_id: int, pending: _Pending) -> None:
        self._strikes += 1
        if self.cancelling and self._strikes < self.cancelling.strikes:
            self._finish(self._pending.pop(request_id))
        else:
            self._listener.kill(f"it stayed stuck in {pending.method}")

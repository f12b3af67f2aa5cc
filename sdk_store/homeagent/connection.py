"""Requests and answers in both directions, over the pipes that the kernel gave us."""

import asyncio
import io
import logging
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from homeagent.errors import KernelError, PluginError
from homeagent.handlers import Handlers, report
from homeagent.wire import frames
from homeagent.wire.frames import Json

RequestHandler = Callable[[Any], Awaitable[Any]]

# The notifications that withdraw a request, and where each has its id.
_CANCELLATIONS = {"call.cancel": "call_id", "x.cancel": "id"}

log = logging.getLogger(__name__)
# The id of the kernel's request that the running code serves.
request_id: ContextVar[int] = ContextVar("request_id", default=0)


def _take_standard_streams() -> tuple[int, int]:
    """Move the protocol off descriptors 0 and 1, where any code or child could disturb it."""
    incoming, outgoing = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    return incoming, outgoing


class Connection:
    """Serves each request in `methods` in a task of its own, so that calls nest and overlap."""

    _incoming: int
    _writer: asyncio.WriteTransport

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.methods = Handlers("method")
        self.closed = asyncio.Event()
        self._thread = threading.get_ident()
        self._reader = frames.FrameReader()
        self._last_id = 0
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        # None stands for a request whose task has yet to take its first step.
        self._serving: dict[int, asyncio.Task[Any] | None] = {}
        self._cancelled: set[int] = set()
        # The loop holds a waiting task only weakly.
        self._notifications: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        self._incoming, outgoing = _take_standard_streams()
        pipe = os.fdopen(outgoing, "wb", buffering=0)
        self._writer, _ = await self.loop.connect_write_pipe(asyncio.Protocol, pipe)
        os.set_blocking(self._incoming, False)
        self.loop.add_reader(self._incoming, self.read_input)

    @property
    def on_loop(self) -> bool:
        return threading.get_ident() == self._thread

    async def request(self, method: str, params: Any) -> Any:
        if self.closed.is_set():
            raise KernelError(f"{method}: the kernel is gone")
        self._last_id += 1
        self._writer.write(frames.encode({"id": self._last_id, "method": method, "params": params}))
        answer = self._waiting[self._last_id] = self.loop.create_future()
        return await answer

    def notify(self, method: str, params: Any) -> None:
        """Send without waiting for an answer, from any thread."""
        line = frames.encode({"method": method, "params": params})
        if self.on_loop:
            self._writer.write(line)
        else:
            self.loop.call_soon_threadsafe(self._writer.write, line)

    def stop_if_cancelled(self) -> None:
        """End the request being served if it was withdrawn, even if its handler ignored that."""
        if request_id.get() in self._cancelled:
            raise asyncio.CancelledError

    def read_input(self) -> None:
        """Take in what the kernel has sent, without waiting for more."""
        try:
            data = os.read(self._incoming, 1 << 16)
        except BlockingIOError:
            return
        if not data:
            self.loop.remove_reader(self._incoming)
            self.closed.set()
            for key in list(self._waiting):
                self._settle(frames.failure(key, "the kernel is gone"))
        for frame in self._reader.feed(data):
            if isinstance(frame, bytes):
                log.warning("ignored a line that is not a frame: %r", frame[:80])
            elif "method" not in frame:
                self._settle(frame)
            elif frame["method"] in _CANCELLATIONS:
                self._cancel(frame["params"][_CANCELLATIONS[frame["method"]]])
            else:
                self._accept(frame)

    def _settle(self, frame: Json) -> None:
        waiter = self._waiting.pop(frame["id"], None)
        if waiter is None or waiter.done():
            return
        if frame.get("error"):
            waiter.set_exception(KernelError(frame["error"]))
        else:
            waiter.set_result(frame.get("result"))

    def _cancel(self, key: int) -> None:
        if key in self._serving:
            self._cancelled.add(key)
            if task := self._serving[key]:
                task.cancel()

    def _accept(self, frame: Json) -> None:
        key = frame.get("id", 0)
        serving = self._serve(key, frame["method"], frame.get("params") or {})
        # Not through the loop's task factory, whose watch for failures this does not need.
        task = asyncio.Task(serving, loop=self.loop)
        if key:
            self._serving[key] = None
        else:
            self._notifications.add(task)
            task.add_done_callback(self._notifications.discard)

    async def _serve(self, key: int, method: str, params: Any) -> None:
        request_id.set(key)
        if key:
            self._serving[key] = asyncio.current_task(self.loop)
        try:
            self.stop_if_cancelled()
            result = await self.methods[method](params)
            try:
                line = frames.encode_answer(key, result)
            except frames.FrameTooLargeError:
                line = frames.encode_answer(key, await self.oversized(method, result))
        except asyncio.CancelledError:
            line = frames.encode(frames.failure(key, "cancelled"))
        except (Exception, SystemExit) as error:  # argparse exits on any user's bad argument.
            line = frames.encode(frames.failure(key, report(error)))
        if key:
            self._writer.write(line)
            del self._serving[key]
            self._cancelled.discard(key)

    async def oversized(self, method: str, result: Any) -> Any:
        """What to send in place of a result that does not fit a frame."""
        raise PluginError(f"the result of {method} is over 1 MiB")

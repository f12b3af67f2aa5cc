"""Requests and answers in both directions, over the pipes that the kernel gave us."""

import asyncio
import io
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import Any

from homeagent.errors import KernelError, PluginError
from homeagent.handlers import Handlers, report
from homeagent.starter import Starter
from homeagent.wire import frames
from homeagent.wire.frames import Json

Method = Callable[[Any], Awaitable[Any]]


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
    """Serves each request in `methods` in a task, so that calls nest and overlap."""

    _writer: asyncio.WriteTransport

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.methods = Handlers("method")
        self.methods["x.cancel"] = self._cancel
        self.closed = asyncio.Event()
        self._thread = threading.get_ident()
        self._reader = frames.FrameReader()
        self._last_id = 0
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._serving: dict[int, asyncio.Task[Any] | None] = {}
        self._starter = Starter(self._serve)

    async def open(self) -> None:
        incoming, outgoing = _take_standard_streams()
        pipe = os.fdopen(outgoing, "wb", buffering=0)
        self._writer, _ = await self.loop.connect_write_pipe(asyncio.Protocol, pipe)
        self.loop.add_reader(incoming, self._read, incoming)

    @property
    def on_loop(self) -> bool:
        return threading.get_ident() == self._thread

    async def request(self, method: str, params: Any) -> Any:
        if self.closed.is_set():
            raise KernelError(f"{method}: the kernel is gone")
        self._last_id = request_id = self._last_id + 1
        self._writer.write(frames.encode({"id": request_id, "method": method, "params": params}))
        self._waiting[request_id] = answer = self.loop.create_future()
        return await answer

    def notify(self, method: str, params: Any) -> None:
        """Send without waiting for an answer, from any thread."""
        line = frames.encode({"method": method, "params": params})
        if self.on_loop:
            self._writer.write(line)
        else:
            self.loop.call_soon_threadsafe(self._writer.write, line)

    def _read(self, descriptor: int) -> None:
        data = os.read(descriptor, 1 << 16)
        if not data:
            self.loop.remove_reader(descriptor)
            self.closed.set()
            for request_id in list(self._waiting):
                self._settle(frames.failure(request_id, "the kernel is gone"))
        for frame in self._reader.feed(data):
            if isinstance(frame, bytes):
                print(f"ignored a line that is not a frame: {frame[:80]!r}", file=sys.stderr)
            elif "method" in frame:
                self._starter.start(frame)
            else:
                self._settle(frame)

    def _settle(self, frame: Json) -> None:
        waiter = self._waiting.pop(frame["id"], None)
        if waiter is None or waiter.done():
            return
        if frame.get("error"):
            waiter.set_exception(KernelError(frame["error"]))
        else:
            waiter.set_result(frame.get("result"))

    async def _serve(self, frame: Json) -> None:
        key, name = frame.get("id", 0), frame["method"]
        self._serving[key] = asyncio.current_task(self.loop)
        try:
            result = await self.methods[name](frame.get("params") or {})
            try:
                line = frames.encode_answer(key, result)
            except frames.FrameTooLargeError:
                line = frames.encode_answer(key, await self.oversized(name, result))
        except asyncio.CancelledError:
            line = frames.encode(frames.failure(key, "cancelled"))
        except (Exception, SystemExit) as error:  # argparse exits on any user's bad argument.
            line = frames.encode(frames.failure(key, report(error)))
        finally:
            self._serving.pop(key, None)
        if key:
            self._writer.write(line)

    async def oversized(self, method: str, result: Any) -> Any:
        """What to send in place of a result that does not fit a frame."""
        raise PluginError(f"the result of {method} is over 1 MiB")

    async def _cancel(self, params: Json) -> None:
        if task := self._serving.get(params["id"]):
            task.cancel()

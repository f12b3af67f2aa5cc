"""Pipe ends that never block the event loop."""

import asyncio
import os
import time
from collections.abc import Callable

_CHUNK = 1 << 16
# More than a pipe can hold, so that a child that goes on writing cannot keep us reading.
_LAST_CHUNKS = 32
_SHORTEST_REST = 0.025
_REST_PER_WORK = 10


class PipeReader:
    """When `receive` gives true, the writer is flooding, and is left to wait on its full pipe."""

    def __init__(self, descriptor: int, receive: Callable[[bytes], bool | None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._descriptor = descriptor
        self._receive = receive
        self._resting: asyncio.TimerHandle | None = None
        self._listen()

    def close(self) -> None:
        """Deliver what was written before the process ended."""
        for _ in range(_LAST_CHUNKS):
            if not self._read():
                break
        self._stop_listening()
        os.close(self._descriptor)

    def _listen(self) -> None:
        self._loop.add_reader(self._descriptor, self._read)

    def _stop_listening(self) -> None:
        self._loop.remove_reader(self._descriptor)
        if self._resting:
            self._resting.cancel()

    def _read(self) -> bool:
        try:
            data = os.read(self._descriptor, _CHUNK)
        except BlockingIOError:
            return False
        began = time.monotonic()
        if not data:
            self._stop_listening()
        elif self._receive(data):
            self._stop_listening()
            rest = max(_SHORTEST_REST, (time.monotonic() - began) * _REST_PER_WORK)
            self._resting = self._loop.call_later(rest, self._listen)
        return bool(data)


class PipeWriter:
    def __init__(self, descriptor: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._descriptor = descriptor
        self._closed = False
        self._is_waiting = False
        self.backlog = bytearray()

    def write(self, data: bytes, *, gather: bool = False) -> None:
        """With `gather`, it goes in one piece with all else that this turn of the loop writes."""
        if self._closed:
            return
        is_first = not self.backlog
        self.backlog += data
        if is_first and gather:
            self._loop.call_soon(self._flush)
        elif is_first:
            self._flush()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.backlog.clear()
            self._loop.remove_writer(self._descriptor)
            os.close(self._descriptor)

    def _flush(self) -> None:
        if self._closed:
            return
        try:
            del self.backlog[: os.write(self._descriptor, self.backlog)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self.backlog.clear()  # The process's exit, or a timeout, is what fails its calls.
        if self.backlog and not self._is_waiting:
            self._loop.add_writer(self._descriptor, self._flush)
        elif self._is_waiting and not self.backlog:
            self._loop.remove_writer(self._descriptor)
        self._is_waiting = bool(self.backlog)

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
        self.backlog = bytearray()

    def write(self, data: bytes) -> None:
        if self._closed:
            return
        if not self.backlog:
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:
                pass
            except BrokenPipeError:
                return  # The process's exit, or a timeout, is what fails its calls.
            if not data:
                return
            self._loop.add_writer(self._descriptor, self._flush)
        self.backlog += data

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.backlog.clear()
            self._loop.remove_writer(self._descriptor)
            os.close(self._descriptor)

    def _flush(self) -> None:
        try:
            del self.backlog[: os.write(self._descriptor, self.backlog)]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self.backlog.clear()
        if not self.backlog:
            self._loop.remove_writer(self._descriptor)

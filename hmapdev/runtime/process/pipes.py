"""Pipe ends that never block the event loop."""

import asyncio
import os
from collections.abc import Callable

_CHUNK = 1 << 16
# More than a pipe can hold, so that a child that goes on writing cannot keep us reading.
_LAST_CHUNKS = 32


class PipeReader:
    def __init__(self, descriptor: int, receive: Callable[[bytes], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._descriptor = descriptor
        self._receive = receive
        self._loop.add_reader(descriptor, self._read)

    def close(self) -> None:
        """Deliver what was written before the process ended."""
        for _ in range(_LAST_CHUNKS):
            if not self._read():
                break
        self._loop.remove_reader(self._descriptor)
        os.close(self._descriptor)

    def _read(self) -> bool:
        try:
            data = os.read(self._descriptor, _CHUNK)
        except BlockingIOError:
            return False
        if data:
            self._receive(data)
        else:
            self._loop.remove_reader(self._descriptor)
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

"""Run a program, and leave nothing of its process group behind."""

import asyncio
import codecs
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

from homeagent_xiaoqing.limits import positive_number

# For the pipes, which a process that has left the group may hold open.
_DRAIN_SECONDS = 5


class ProcessResult(NamedTuple):
    exit_code: int | None
    stdout: str
    stderr: str
    timed_out: bool = False
    output_limited: bool = False


class _Capture(asyncio.SubprocessProtocol):
    def __init__(self, room: int) -> None:
        self.room = room
        self.output = {1: bytearray(), 2: bytearray()}
        self.ended, self.closed = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.output[fd] += data[: max(self.room, 0)]
        self.room -= len(data)
        if self.room < 0:
            self.ended.set()

    def process_exited(self) -> None:
        self.ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run_process(
    argv: Sequence[str],
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    max_capture_bytes: int = 2 * 2**20,
) -> ProcessResult:
    """There is no exit code if either limit was passed."""
    positive_number("timeout", timeout)
    transport, capture = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Capture(max_capture_bytes),
        *argv,
        stdin=DEVNULL,
        cwd=cwd,
        env=env,
        start_new_session=True,
    )
    try:
        timed_out = not await _happens(capture.ended, timeout)
    finally:
        with suppress(OSError):
            os.killpg(transport.get_pid(), signal.SIGKILL)
        await _happens(capture.closed, _DRAIN_SECONDS)
        transport.close()
    # Unlike `decode`, this drops a last character that the limit has cut in two.
    decoder = codecs.getincrementaldecoder("utf-8")
    stdout, stderr = (decoder("replace").decode(each) for each in capture.output.values())
    is_cut = capture.room < 0
    code = None if timed_out or is_cut else transport.get_returncode()
    return ProcessResult(code, stdout, stderr, timed_out, is_cut)


async def _happens(event: asyncio.Event, seconds: float) -> bool:
    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()

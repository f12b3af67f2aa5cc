"""The user's typing, which a stopped plugin takes over from whoever was waiting for it."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import cached_property

from hmapdev.cli import output
from hmapdev.workbench.debugger import Converse

ReadLine = Callable[[], Coroutine[None, None, str | None]]


class Keyboard:
    def __init__(self, reword: Callable[[str], str]) -> None:
        """`reword` is applied to what a debugger shows."""
        self._reword = reword
        self._turn = asyncio.Lock()
        self._waiting: asyncio.Future[str | None] | None = None

    async def when_free(self, read: ReadLine) -> str | None:
        """What `read` gives. It is cancelled when a plugin stops, and begun again afterwards."""
        while True:
            async with self._turn, asyncio.TaskGroup() as group:
                self._waiting = waiting = group.create_task(read())
            if not waiting.cancelled():
                return waiting.result()

    @asynccontextmanager
    async def seized(self) -> AsyncIterator[Converse]:
        if self._waiting:
            self._waiting.cancel()
        async with self._turn:
            yield self._converse

    async def _converse(self, text: str, awaits_line: bool) -> str | None:
        shown, _, prompt = output.printable(self._reword(text)).rpartition("\n")
        if shown:
            output.note(shown)
        if not awaits_line:
            return None
        if not sys.stdin.isatty():
            print(prompt, end="", file=sys.stderr, flush=True)
            return await self.piped_line()
        return await self._typed_line(prompt)

    @cached_property
    def _typed_line(self) -> Callable[[str], Awaitable[str | None]]:
        from prompt_toolkit import PromptSession
        from prompt_toolkit.output import create_output

        session: PromptSession[str] = PromptSession(output=create_output(sys.__stderr__))

        async def read(prompt: str) -> str | None:
            try:
                return await session.prompt_async(prompt, handle_sigint=False)
            except (EOFError, KeyboardInterrupt):
                return "quit"

        return read

    async def piped_line(self) -> str | None:
        """From a pipe or a file. None at its end."""
        line = await self._piped.readline()
        return line.decode("utf-8-sig", "replace").rstrip("\r\n") if line else None

    @cached_property
    def _piped(self) -> asyncio.StreamReader:
        return stdin_reader()


def stdin_reader() -> asyncio.StreamReader:
    """A thread feeds it, since stdin may be a file, which the loop cannot watch."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(limit=sys.maxsize)

    def feed() -> None:
        # Not through sys.stdin, because a thread that holds its lock would hang the exit.
        while data := os.read(sys.stdin.fileno(), 1 << 16):
            loop.call_soon_threadsafe(reader.feed_data, data)
        loop.call_soon_threadsafe(reader.feed_eof)

    threading.Thread(target=feed, daemon=True).start()
    return reader

"""The user's typing, which a stopped plugin takes over from whoever was waiting for it."""

import asyncio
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
        line = await self._piped.get()
        if not line:
            self._piped.put_nowait(line)
            return None
        return line.decode("utf-8-sig", "replace").rstrip("\r\n")

    @cached_property
    def _piped(self) -> asyncio.Queue[bytes]:
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

        def read() -> None:
            # Unbuffered, because a thread that holds stdin's lock would hang the exit.
            with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stream:
                for line in stream:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

        threading.Thread(target=read, daemon=True).start()
        return lines

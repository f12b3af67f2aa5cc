"""Debug plugins as they run: pdb at a `breakpoint()`, or an editor through debugpy."""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from hmac import compare_digest
from pathlib import Path

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.bundle.reader import open_bundle
from hmapdev.runtime.process.launcher import Launcher
from hmapdev.runtime.tasks import Tasks

Converse = Callable[[str, bool], Awaitable[str | None]]
"""Shows text and, if asked to, gives the line typed after it: None when the input has ended."""
Seize = Callable[[], AbstractAsyncContextManager[Converse]]
"""Takes the terminal, for as long as a plugin is stopped."""

_LONGEST_OUTPUT = 64 << 20


class Debugger:
    def __init__(self, launcher: Launcher, seize: Seize, editor_port: int | None) -> None:
        self._launcher, self._seize, self.editor_port = launcher, seize, editor_port
        self._key = os.urandom(16).hex()
        self._port = 0
        self._edited = ""
        self._stops = Tasks()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        if self.editor_port:
            _require_free(self.editor_port)
        listener = socket.create_server(("127.0.0.1", 0))
        self._port = listener.getsockname()[1]
        server = await asyncio.start_server(self._accept, sock=listener, limit=_LONGEST_OUTPUT)
        with ExitStack() as stack:
            if self.editor_port:
                stack.enter_context(self._launcher.timeouts.suspended())
            try:
                yield
            finally:
                server.close()
                self._stops.abandon()

    def offer_pdb(self, name: str) -> None:
        """Call before the plugin starts."""
        self._launcher.sandbox.variables[name] = {"HOMEAGENT_PDB": f"{self._port} {self._key}"}

    async def equip(self, name: str, bundle: Path, code: Path, source: Path | None) -> None:
        """Offer pdb, and to the first plugin the editor too.

        `code` is where the files of the project `source` will be installed.
        """
        self.offer_pdb(name)
        self._edited = self._edited or name
        if not self.editor_port or name != self._edited:
            return
        sandbox = self._launcher.sandbox
        variables = sandbox.variables[name]
        with open_bundle(bundle) as opened:
            if not opened.launch:
                raise UsageError(f"--debug needs a Python plugin, which {name} is not")
        from hmapdev.build.dependencies.tools import tool_folder

        debugpy = await asyncio.to_thread(tool_folder, "debugpy", source or Path.cwd())
        variables["HOMEAGENT_DEBUGPY_PORT"] = str(self.editor_port)
        variables["HOMEAGENT_DEBUGPY_DIR"] = str(debugpy)
        sandbox.readable[name] = [debugpy]
        if source:
            # The code takes the names of the author's files, where the breakpoints are.
            variables |= {"HOMEAGENT_CODE_DIR": str(code), "HOMEAGENT_SOURCE_DIR": str(source)}
            sandbox.readable[name].append(source)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        stop = self._stops.start(self._attend(reader, writer))
        stop.add_done_callback(lambda _: writer.close())

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError, TypeError):
            if not compare_digest((await reader.readline()).strip(), self._key.encode()):
                return
            with self._launcher.timeouts.suspended():
                async with self._seize() as converse:
                    async for message in reader:
                        text, awaits_line = json.loads(message)
                        line = await converse(str(text), awaits_line)
                        if awaits_line:
                            writer.write(f"{'continue' if line is None else line}\n".encode())


def _require_free(port: int) -> None:
    """debugpy would fail in a thread of its own, and leave the plugin waiting for ever."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise HmapError(f"--debug {port}: {reason}", hint="Choose another port.") from None

"""pdb, on the terminal of the hmapdev that runs this plugin.

A plugin's own input is the protocol. So at each stop it connects to hmapdev, and sends the key,
and then lines of JSON: the text to show, and whether a typed line is awaited.
"""

import io
import json
import os
import pdb
import socket
from contextlib import suppress
from typing import IO, Any


class _RemoteTerminal(io.StringIO):
    _stream: IO[bytes] | None = None

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        try:
            line = self._send(awaits_line=True).readline().decode()
        except OSError:
            line = ""
        return line or "continue\n"

    def hang_up(self) -> None:
        if self._stream:
            with suppress(OSError), self._stream:
                self._send(awaits_line=False)
            self._stream = None

    def _send(self, *, awaits_line: bool) -> IO[bytes]:
        if not self._stream:
            port, key = os.environ["HOMEAGENT_PDB"].split()
            with socket.create_connection(("127.0.0.1", int(port)), timeout=None) as connection:
                self._stream = connection.makefile("rwb")  # type: ignore[assignment]
            assert self._stream
            self._stream.write(f"{key}\n".encode())
        self._stream.write(json.dumps([self.getvalue(), awaits_line]).encode() + b"\n")
        self._stream.flush()
        self.seek(0)
        self.truncate()
        return self._stream


class RemotePdb(pdb.Pdb):
    def __init__(self) -> None:
        self._terminal = _RemoteTerminal()
        super().__init__(stdin=self._terminal, stdout=self._terminal, nosigint=True, readrc=False)

    def interaction(self, *arguments: Any) -> None:
        try:
            super().interaction(*arguments)
        finally:
            self._terminal.hang_up()

"""Receive events over HTTP, from the QQ client and from nobody else."""

import asyncio
import logging
import re
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.message import Message as Headers
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import urlsplit

from homeagent.errors import KernelError, PluginError
from homeagent.handlers import report
from homeagent.onebot import auth
from homeagent.onebot.once import log_once
from homeagent.wire import frames
from homeagent.wire.frames import Json

MAX_BODY = 1 << 20
# Well under the 256 descriptors that macOS gives a process. The rest wait in the backlog.
MAX_CONNECTIONS = 128
_IDLE_SECONDS = 10
# How long a request may take to arrive while others wait for its place.
_CROWDED_SECONDS = 2


class _RefusedError(Exception):
    """Its arguments are the HTTP status and the reason."""


class Webhook:
    """Gives each event to `receive`, and answers 204 once that returns.

    `receive` raises ValueError for a malformed event. `secret` is asked at every request. Only
    events that are signed with it are taken, so none are while it is empty.
    """

    def __init__(
        self, receive: Callable[[Json], Awaitable[None]], secret: Callable[[], Awaitable[str]]
    ) -> None:
        self._receive = receive
        self._secret = secret
        self._server: _Server | None = None

    async def start(self, listen: str) -> None:
        """Listen on `host:port`."""
        loop = asyncio.get_running_loop()
        try:
            parts = urlsplit(f"//{listen.strip()}")
            if not parts.hostname or parts.port is None:
                raise ValueError("it must be HOST:PORT, such as 127.0.0.1:25580")
            found = await loop.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_STREAM)
            family, *_, address = min(found)  # IPv4 first
            self._server = _Server(family, address, self, loop)
        except (OSError, ValueError) as error:
            raise PluginError(f"cannot listen on {listen!r}: {error}") from None
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    async def stop(self) -> None:
        """Take no more connections, and answer those that are open."""
        if self._server:
            await asyncio.to_thread(self._server.finish)

    async def take(self, headers: Headers, body: bytes) -> None:
        if "Origin" in headers or "Sec-Fetch-Site" in headers:
            raise _RefusedError(403, "it came from a web page")
        if headers.get_content_type() != "application/json":
            raise _RefusedError(415, "its type is not application/json")
        secret = await self._secret()
        if not secret:
            raise _RefusedError(401, "no secret is set, and an unsigned event is never taken")
        if "X-Signature" not in headers:
            raise _RefusedError(401, "it has no X-Signature; give the QQ client the secret")
        if not auth.is_signed(body, headers["X-Signature"], secret):
            raise _RefusedError(401, "its X-Signature was not made with the secret")
        event = frames.loads(body)
        if not isinstance(event, dict):
            raise ValueError("an event is an object")
        await self._receive(event)


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 4096

    def __init__(
        self, family: int, address: Any, webhook: Webhook, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.address_family, self.webhook, self.loop = family, webhook, loop
        # When each connection came, until its request has been read.
        self.arriving: dict[socket.socket, float] = {}
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        super().__init__(address, _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        while not self._places.acquire(timeout=0.05):
            self._drop_older_than(_CROWDED_SECONDS)
        self.arriving[request] = time.monotonic()
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self.arriving.pop(request, None)
        super().shutdown_request(request)
        self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):  # which is a client that left
            super().handle_error(request, client_address)

    def finish(self) -> None:
        self.shutdown()
        self.server_close()
        for _ in range(MAX_CONNECTIONS):
            while not self._places.acquire(timeout=0.05):
                self._drop_older_than(0.5)

    def _drop_older_than(self, seconds: float) -> None:
        for connection, since in self.arriving.copy().items():
            if time.monotonic() - since > seconds:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = _IDLE_SECONDS

    def do_POST(self) -> None:
        try:
            body = self._body()
            del self.server.arriving[self.connection]
            status, reason = self._deliver(body)
        except _RefusedError as refusal:
            status, reason = refusal.args
        if reason:
            log_once(f"refused an event: {reason}")
        else:
            log_once(f"events are arriving from {self.client_address[0]}", logging.INFO)
        self.send_response(status)
        self.send_header("Connection", "close")
        self.end_headers()

    def do_GET(self) -> None:
        log_once("refused a GET: in NapCat, the webhook is an HTTP client, and not a WebSocket one")
        self.send_error(405)

    def _deliver(self, body: bytes) -> tuple[int, str]:
        if self.path.partition("?")[0] != "/":
            return 404, "the webhook's path is /"
        taking = self.server.webhook.take(self.headers, body)
        try:
            asyncio.run_coroutine_threadsafe(taking, self.server.loop).result()
        except _RefusedError:
            raise
        except (ValueError, RecursionError):
            # The error's own text could quote the message.
            return 400, "it is not a OneBot 11 event"
        except (PluginError, KernelError) as error:
            return 503, str(error)
        except Exception as error:
            return 500, report(error)
        return 204, ""

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self._read(self.headers.get("Content-Length", ""), 10, MAX_BODY)
        # Node.js sends chunks unless it is told the length, and http.server does not join them.
        body = bytearray()
        while True:
            size = self.rfile.readline(256).partition(b";")[0].decode("latin-1")
            chunk = self._read(size, 16, MAX_BODY - len(body))
            self.rfile.readline(2)
            if not chunk:
                return bytes(body)
            body += chunk

    def _read(self, size: str, base: int, room: int) -> bytes:
        if not re.fullmatch("[0-9]{1,18}" if base == 10 else "[0-9a-fA-F]{1,16}", size.strip()):
            raise _RefusedError(411, "it has no valid length")
        if (length := int(size, base)) > room:
            raise _RefusedError(413, f"it is over {MAX_BODY >> 20} MiB")
        if len(data := self.rfile.read(length)) < length:
            raise _RefusedError(400, "it was cut short")
        return data

    def log_message(self, format: str, *args: Any) -> None:
        pass

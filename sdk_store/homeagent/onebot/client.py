"""Call actions over HTTP: once, with no proxy and no redirect, so the token goes to one place."""

import asyncio
import json
import socket
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from homeagent.errors import PluginError
from homeagent.onebot import privacy, readback, results, uploads
from homeagent.wire.extensions import Sent
from homeagent.wire.frames import Json

MAX_ANSWER = 32 << 20
_CONNECT_SECONDS = 5
_CONNECTIONS: dict[str, type[HTTPConnection]] = {"http": HTTPConnection, "https": HTTPSConnection}


class Client(NamedTuple):
    url: str
    token: str = ""
    timeout: float = 20

    async def act(self, action: str, /, **params: Any) -> Sent:
        """`failed` means that nothing happened, and `unconfirmed` that it may have."""
        params = await privacy.kept_private(self._post, action, params)
        sent = await uploads.send(self._post, action, params)
        return await readback.confirmed(self._post, action, params, sent)

    async def _post(self, action: str, params: Json) -> Sent:
        if not (self.token.isascii() and self.token.isprintable()):
            return {"status": "failed", "error": "the token is not printable ASCII"}
        try:
            connection = await asyncio.to_thread(self._connect)
        except (OSError, ValueError, HTTPException) as error:
            return {"status": "failed", "error": f"cannot reach the OneBot server: {error}"}
        peer = connection.sock
        try:
            exchange = asyncio.to_thread(self._exchange, connection, action, params)
            return await asyncio.wait_for(exchange, self.timeout)
        except asyncio.TimeoutError:
            return {"status": "unconfirmed", "error": f"no answer within {self.timeout:g} s"}
        except (OSError, HTTPException) as error:
            return {"status": "unconfirmed", "error": f"no answer ({type(error).__name__})"}
        finally:
            # This frees the thread, if it is still waiting.
            with suppress(OSError):
                peer.shutdown(socket.SHUT_RDWR)

    async def query(self, action: str, /, **params: Any) -> Any:
        """The data of an action that only reads. Raises PluginError if there is none."""
        result = await self.act(action, **params)
        if result["status"] != "sent" or result["data"] is None:
            raise PluginError(f"{action}: {result.get('error', 'the answer holds no data')}")
        return result["data"]

    def _connect(self) -> HTTPConnection:
        parts = urlsplit(self.url)
        if parts.scheme not in _CONNECTIONS or not parts.hostname or "@" in parts.netloc:
            raise ValueError("its address must look like http://HOST:PORT")
        connection = _CONNECTIONS[parts.scheme](parts.netloc, timeout=_CONNECT_SECONDS)
        connection.connect()
        connection.sock.settimeout(None)
        return connection

    def _exchange(self, connection: HTTPConnection, action: str, params: Json) -> Sent:
        headers = {"Content-Type": "application/json"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        path = f"{urlsplit(self.url).path.rstrip('/')}/{action}"
        with closing(connection):
            # ASCII only: NapCat garbles a character that is split between two packets.
            connection.request("POST", path, json.dumps(params).encode(), headers)
            with connection.getresponse() as response:
                return results.of_http(response.status, response.read(MAX_ANSWER))

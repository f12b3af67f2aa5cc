"""HTTP clients, shared by all that calls out. httpx is slow to import, so it loads on use."""

import asyncio
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from hmapdev.base.network import proxy_for
from hmapdev.runtime.errors import CallError

if TYPE_CHECKING:
    import ssl

    import httpx


def _load_httpx() -> "ssl.SSLContext":
    import httpx

    # It would import these at its first request.
    for module in ("httpcore", "anyio._backends._asyncio"):
        with suppress(ImportError):
            import_module(module)
    return httpx.create_ssl_context()


class Clients:
    def __init__(self) -> None:
        self._clients: dict[str | None, httpx.AsyncClient] = {}
        self._tls: ssl.SSLContext | None = None
        self._loading = asyncio.Lock()

    async def load(self) -> None:
        """Call it ahead of `to` and of importing httpx, which would each stall the loop."""
        async with self._loading:
            self._tls = self._tls or await asyncio.to_thread(_load_httpx)

    def to(self, url: str, proxy: str | None = None) -> "httpx.AsyncClient":
        import httpx

        proxy = proxy_for(url, proxy)
        if proxy not in self._clients:
            # Given a transport, httpx does not set up every proxy that the environment names.
            transport = httpx.AsyncHTTPTransport(verify=self._tls or True, proxy=proxy)
            self._clients[proxy] = httpx.AsyncClient(transport=transport, timeout=30)
        return self._clients[proxy]

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()


async def read_body(response: "httpx.Response", limit: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            raise CallError(f"the answer from {response.url.host} is over {limit >> 20} MiB")
    return bytes(body)

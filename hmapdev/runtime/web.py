"""HTTP clients, shared by all that calls out. httpx is slow to import, so it loads on use."""

from typing import TYPE_CHECKING

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.network import is_local_url

if TYPE_CHECKING:
    import httpx


class Clients:
    def __init__(self) -> None:
        self._clients: dict[tuple[str | None, bool], httpx.AsyncClient] = {}

    def to(self, url: str, proxy: str | None = None) -> "httpx.AsyncClient":
        """The environment's proxy is used, but never to reach this machine."""
        import httpx

        key = proxy, not is_local_url(url)
        if key not in self._clients:
            self._clients[key] = httpx.AsyncClient(proxy=proxy, trust_env=key[1], timeout=30)
        return self._clients[key]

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

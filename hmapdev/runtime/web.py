"""HTTP clients, shared by all that calls out. httpx is slow to import, so it loads on use."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.network import is_local_url

if TYPE_CHECKING:
    import httpx


class Clients:
    def __init__(self) -> None:
        self._clients: dict[str | None, httpx.AsyncClient] = {}

    def to(self, url: str, proxy: str | None = None) -> "httpx.AsyncClient":
        """Without `proxy`, the environment's is used, but never to reach this machine."""
        import httpx

        proxy = proxy or _proxy_for(url)
        if proxy not in self._clients:
            # Given a transport, httpx does not set up every proxy that the environment names.
            transport = httpx.AsyncHTTPTransport(proxy=_with_known_scheme(proxy) if proxy else None)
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


def _proxy_for(url: str) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    if is_local_url(url) or proxy_bypass(parts.netloc):
        return None
    proxies = getproxies()
    return proxies.get(parts.scheme) or proxies.get("all")


def _with_known_scheme(proxy: str) -> str:
    """Desktops write `socks://` for SOCKS 5, and people leave `http://` out."""
    if proxy.startswith("socks://"):
        return "socks5://" + proxy.removeprefix("socks://")
    return proxy if "://" in proxy else f"http://{proxy}"

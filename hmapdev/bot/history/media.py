"""The bytes of recent images and voice clips, which would soon fill a disk if they were stored."""

import base64

from cachetools import FIFOCache

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.net.clients import Clients, read_body
from hmapdev.runtime.services.methods import method
from homeagent.onebot import addresses, inline
from homeagent.onebot.media import MAX_FILE
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

MAX_CACHED = 64 << 20

# Where QQ keeps pictures. Behind some proxies, every name resolves to a private address.
_QQ_HOSTS = ("gchat.qpic.cn", "c2cpicdw.qpic.cn", "multimedia.nt.qq.com.cn", "gxh.vip.qq.com")
_ON_QQ = tuple(f"{scheme}://{host}/" for scheme in ("http", "https") for host in _QQ_HOSTS)


class MediaCache:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._cached: FIFOCache[str, str] = FIFOCache(MAX_CACHED, getsizeof=len)

    def set_aside(self, segments: x.Segments) -> x.Segments:
        """The segments, with a `hash` in place of each file that they carry."""
        return [
            {"type": item.get("type"), "data": self._without_file(item["data"])}
            for item in segments
        ]

    def _without_file(self, data: Json) -> Json:
        if isinstance(content := data.get("content"), list):
            parts = (part for part in content if isinstance(part, dict))
            segments = [part for part in parts if isinstance(part.get("data"), dict)]
            return data | {"content": self.set_aside(segments)}
        if not (encoded := inline.content(data)):
            return data
        digest = self._keep(encoded)
        return data | {"file": "", "hash": digest} if digest else data | {"file": ""}

    def _keep(self, encoded: str) -> str:
        """Gives the hash, or nothing if this is not base64."""
        if (digest := inline.digest(encoded)) and len(encoded) <= MAX_CACHED:
            self._cached[digest] = encoded
        return digest

    @method("media.read")
    async def read(self, hash: str = "", url: str = "") -> str:
        """As base64, from the cache or else from its address."""
        if hash and not url and hash not in self._cached:
            raise CallError("the file is no longer cached, and came with no address")
        return self._cached.get(hash) or await self._get(url)

    async def content(self, data: Json) -> str:
        """The file of a segment with this data, as base64."""
        digest = data.get("hash") or data.get("about", {}).get("hash")
        return inline.content(data) or await self.read(
            str(digest or ""), str(data.get("url") or "")
        )

    async def download(self, url: str) -> str:
        """Gives the hash by which the file can be read."""
        return self._keep(await self._get(url))

    async def _get(self, url: str) -> str:
        if not (url.startswith(_ON_QQ) or await addresses.is_public_url(url)):
            raise CallError("cannot fetch the file: it has no public address, nor one of QQ's")
        await self._clients.load()
        import httpx

        try:
            async with self._clients.to(url).stream("GET", url) as response:
                body = await read_body(response.raise_for_status(), MAX_FILE)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise CallError(f"cannot fetch the file: {type(error).__name__}") from None
        return base64.b64encode(body).decode()

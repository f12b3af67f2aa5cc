"""The routes that install and remove plugins."""

import asyncio
from collections.abc import AsyncIterable
from pathlib import Path

import msgspec
from aiohttp import web

from hmapdev.base.digests import sha256_of
from hmapdev.base.errors import HmapError
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.installer import AlreadyInstalledError
from hmapdev.runtime.manage.replies import RefusalError, flag, json_body
from hmapdev.runtime.serving import json_response
from homeagent.wire.frames import Json

MAX_BUNDLE = 100 << 20
DOWNLOAD_SECONDS = 300


class _Source(msgspec.Struct):
    url: str = ""
    path: str = ""
    overwrite: bool = False


class InstallRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/plugins", self._install), web.delete("/plugins/{name}", self._remove)]

    async def _remove(self, request: web.Request) -> web.Response:
        name, purge = request.match_info["name"], flag(request, "purge")
        await self._runtime.installer.remove(name, purge=purge)
        kept = {"reload_required": False, "data_kept": not purge}
        return json_response({"status": "removed", "name": name} | kept)

    async def _install(self, request: web.Request) -> web.Response:
        source = _Source(overwrite=flag(request, "overwrite"))
        with self._runtime.installer.scratch() as scratch:
            bundle = Path(scratch, "the bundle")
            if request.content_type != "application/json":
                await _save(request.content.iter_any(), bundle)
            elif (source := await json_body(request, _Source)).url:
                await self._download(source.url, bundle)
            elif not source.path:
                raise RefusalError(400, "the body needs a url or a path")
            elif not (bundle := Path(source.path)).is_file():
                raise RefusalError(400, f"{source.path} is not a file")
            answer = await self._install_file(bundle, source.overwrite)
        return json_response(answer | ({"source": "url"} if source.url else {}))

    async def _install_file(self, bundle: Path, overwrite: bool) -> Json:
        try:
            installed = await self._runtime.installer.install(bundle, overwrite=overwrite)
        except AlreadyInstalledError as error:
            raise RefusalError(
                409,
                "plugin already exists",
                name=error.offered.name,
                version=error.offered.version,
                current=error.current,
                action="remove_first",
                hint="Ask for overwrite to replace it.",
            ) from None
        except StartError as error:
            raise RefusalError(422, "start failed", details=str(error)) from None
        except HmapError as error:
            details = str(error).replace(str(bundle), bundle.name)
            raise RefusalError(400, "invalid package", details=details) from None
        manifest, previous = installed
        answer = {"status": "installed", "action": installed.action, "reload_required": False}
        answer |= {"name": manifest.name, "version": manifest.version, "entry": manifest.entry}
        if parked := self._runtime.supervisor.status(manifest.name)["parked"]:
            answer["parked"] = parked
        answer["checksum"] = await asyncio.to_thread(sha256_of, bundle)
        return answer | (
            {} if previous is None else {"previous_version": previous, "config_kept": True}
        )

    async def _download(self, url: str, path: Path) -> None:
        import httpx

        try:
            async with (
                asyncio.timeout(DOWNLOAD_SECONDS),
                self._runtime.clients.to(url).stream("GET", url, follow_redirects=True) as response,
            ):
                if response.status_code != 200:
                    raise RefusalError(502, f"download failed: HTTP {response.status_code}")
                await _save(response.aiter_bytes(), path)
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise RefusalError(502, f"download failed: {error or 'timed out'}") from None


async def _save(chunks: AsyncIterable[bytes], path: Path) -> None:
    with path.open("wb") as file:
        async for chunk in chunks:
            file.write(chunk)
            if file.tell() > MAX_BUNDLE:
                raise RefusalError(413, f"a bundle may be at most {MAX_BUNDLE >> 20} MiB")

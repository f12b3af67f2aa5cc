"""The routes of HomeAgent's plugin manager, with real status codes, and a few more."""

import asyncio
from collections.abc import AsyncIterable
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from hmapdev.base.digests import sha256_of
from hmapdev.base.errors import HmapError
from hmapdev.runtime import codec
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.errors import CallError, NotFoundError, StartError, UnavailableError
from hmapdev.runtime.installer import AlreadyInstalledError
from hmapdev.runtime.network import is_local_url
from hmapdev.runtime.process.memory import CALL_SHARE
from hmapdev.runtime.serving import json_response
from homeagent.onebot import auth
from homeagent.wire.frames import Json

MAX_BUNDLE = 100 << 20
DOWNLOAD_SECONDS = 300

_STATUSES: list[tuple[type[Exception], int]] = [
    (NotFoundError, 404),
    (UnavailableError, 503),
    (CallError, 422),
    (StartError, 422),
    (HmapError, 400),
    (OSError, 500),
]


class _Source(msgspec.Struct):
    url: str = ""
    path: str = ""
    overwrite: bool = False


class _RefusalError(Exception):
    def __init__(self, status: int, error: str, **more: Any) -> None:
        self.response = json_response({"error": error, **more}, status)


class Management:
    def __init__(self, runtime: Runtime, *, needs_token: bool) -> None:
        self._runtime = runtime
        self._supervisor = runtime.supervisor
        self._needs_token = needs_token

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=CALL_SHARE)
        app.add_routes(
            [
                web.get("/plugins", self._list),
                web.post("/plugins", self._install),
                web.get("/plugins/{name}", self._detail),
                web.delete("/plugins/{name}", self._remove),
                web.get("/plugins/{name}/status", self._status),
                web.post("/plugins/{name}/restart", self._restart),
                web.get("/status", self._status),
                web.post("/reload", self._reload),
                web.get("/tools", self._tools),
                web.post("/tools/{name}", self._call),
            ]
        )
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._authorize(request)
            return await handler(request)
        except _RefusalError as refusal:
            return refusal.response
        except web.HTTPClientError as error:
            return json_response({"error": error.reason}, error.status)
        except (HmapError, OSError) as error:
            status = next(code for kind, code in _STATUSES if isinstance(error, kind))
            body = {"error": self._runtime.journal.redact(str(error)), **request.match_info}
            return json_response(body, status)

    def _authorize(self, request: web.Request) -> None:
        headers = request.headers
        if self._needs_token:
            token = self._runtime.settings.secrets.manage_token
            if not auth.bears_token(headers.get("Authorization", ""), token):
                raise _RefusalError(401, "a bearer token is needed: manage_token of secrets.json")
        elif (
            "Origin" in headers
            or headers.get("Sec-Fetch-Site", "none") != "none"
            or not is_local_url(f"//{headers.get('Host', '')}")
        ):
            raise _RefusalError(403, "requests that a web page could send are refused")

    async def _list(self, _: web.Request) -> web.Response:
        return json_response([self._supervisor.describe(name) for name in self._supervisor.slots])

    async def _detail(self, request: web.Request) -> web.Response:
        slot = self._supervisor.slot(request.match_info["name"])
        files = sorted(path.name for path in slot.folder.glob("*"))
        return json_response(self._supervisor.describe(slot.name) | {"files": files})

    async def _remove(self, request: web.Request) -> web.Response:
        name, purge = request.match_info["name"], request.query.get("purge") == "true"
        await self._runtime.installer.remove(name, purge=purge)
        kept = {"reload_required": False, "data_kept": not purge}
        return json_response({"status": "removed", "name": name} | kept)

    async def _status(self, request: web.Request) -> web.Response:
        return json_response(self._supervisor.status(request.match_info.get("name", "")))

    async def _restart(self, request: web.Request) -> web.Response:
        return json_response(await self._supervisor.restart(request.match_info["name"]))

    async def _reload(self, _: web.Request) -> web.Response:
        self._runtime.settings.reread()
        outcome = await self._supervisor.reload()
        if outcome.failed:
            raise _RefusalError(422, str(outcome), **outcome._asdict())
        return json_response({"result": str(outcome), **outcome._asdict()})

    async def _tools(self, _: web.Request) -> web.Response:
        return json_response(
            [
                {"name": name, "plugin": plugin}
                | {"description": offer.description, "parameters": offer.parameters}
                for name, (offer, plugin, _) in self._runtime.toolbox.everything().items()
            ]
        )

    async def _call(self, request: web.Request) -> web.Response:
        arguments = _decoded(await request.read() or b"{}", Json)
        result = await self._runtime.call(request.match_info["name"], arguments)
        return json_response({"result": result})

    async def _install(self, request: web.Request) -> web.Response:
        source = _Source(overwrite=request.query.get("overwrite") == "true")
        with self._runtime.installer.scratch() as scratch:
            bundle = Path(scratch, "the bundle")
            if request.content_type != "application/json":
                await _save(request.content.iter_any(), bundle)
            elif (source := _decoded(await request.read(), _Source)).url:
                await self._download(source.url, bundle)
            elif not source.path:
                raise _RefusalError(400, "the body needs a url or a path")
            elif not (bundle := Path(source.path)).is_file():
                raise _RefusalError(400, f"{source.path} is not a file")
            answer = await self._install_file(bundle, source.overwrite)
        return json_response(answer | ({"source": "url"} if source.url else {}))

    async def _install_file(self, bundle: Path, overwrite: bool) -> Json:
        try:
            installed = await self._runtime.installer.install(bundle, overwrite=overwrite)
        except AlreadyInstalledError as error:
            raise _RefusalError(
                409,
                "plugin already exists",
                name=error.offered.name,
                version=error.offered.version,
                current=error.current,
                action="remove_first",
                hint="Ask for overwrite to replace it.",
            ) from None
        except StartError as error:
            raise _RefusalError(422, "start failed", details=str(error)) from None
        except HmapError as error:
            details = str(error).replace(str(bundle), bundle.name)
            raise _RefusalError(400, "invalid package", details=details) from None
        manifest, previous = installed
        answer = {"status": "installed", "action": installed.action, "reload_required": False}
        answer |= {"name": manifest.name, "version": manifest.version, "entry": manifest.entry}
        if parked := self._supervisor.status(manifest.name)["parked"]:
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
                    raise _RefusalError(502, f"download failed: HTTP {response.status_code}")
                await _save(response.aiter_bytes(), path)
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise _RefusalError(502, f"download failed: {error or 'timed out'}") from None


def _decoded(body: bytes, kind: Any) -> Any:
    try:
        return codec.checked(codec.loads(body), kind, "the body")
    except (ValueError, RecursionError, CallError) as error:
        raise _RefusalError(400, f"bad JSON: {error}") from None


async def _save(chunks: AsyncIterable[bytes], path: Path) -> None:
    with path.open("wb") as file:
        async for chunk in chunks:
            file.write(chunk)
            if file.tell() > MAX_BUNDLE:
                raise _RefusalError(413, f"a bundle may be at most {MAX_BUNDLE >> 20} MiB")

"""The routes of HomeAgent's plugin manager, with real status codes, and a few more."""

import asyncio
from collections.abc import Callable

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from hmapdev.base.errors import DISK_FULL, HmapError, explained
from hmapdev.base.network import is_local_url
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.errors import CallError, NotFoundError, StartError, UnavailableError
from hmapdev.runtime.manage.installing import InstallRoutes
from hmapdev.runtime.manage.logs import LogRoutes
from hmapdev.runtime.manage.replies import RefusalError
from hmapdev.runtime.manage.settings import SettingRoutes
from hmapdev.runtime.manage.tools import ToolRoutes
from hmapdev.runtime.net.serving import json_response, keep_connection
from hmapdev.runtime.process.memory import CALL_SHARE
from hmapdev.runtime.services.usage import Grouping
from homeagent.onebot import auth
from homeagent.wire.frames import Json

# Whoever adds routes may add checks of their own. A request that passes one needs no token.
ADMISSIONS: web.AppKey[list[Callable[[web.Request], bool]]] = web.AppKey("admissions")

_STATUSES: list[tuple[type[Exception], int]] = [
    (NotFoundError, 404),
    (UnavailableError, 503),
    (CallError, 422),
    (StartError, 422),
    (HmapError, 400),
    (OSError, 500),
]


class _UsageQuery(msgspec.Struct):
    days: int = 7
    by: Grouping = "day"


class Management:
    def __init__(self, runtime: Runtime, *, needs_token: bool) -> None:
        self._runtime = runtime
        self._supervisor = runtime.supervisor
        self._needs_token = needs_token
        self._backing_up = asyncio.Lock()

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=CALL_SHARE)
        app[ADMISSIONS] = []
        app.add_routes(
            [
                web.get("/plugins", self._list),
                web.get("/plugins/{name}", self._detail),
                web.get("/plugins/{name}/status", self._status),
                web.post("/plugins/{name}/restart", self._restart),
                web.post("/plugins/{name}/{switch:enable|disable}", self._switch),
                web.get("/status", self._status),
                web.post("/backup", self._back_up),
                web.post("/reload", self._reload),
                web.get("/usage", self._usage),
            ]
        )
        app.add_routes(InstallRoutes(self._runtime).routes())
        app.add_routes(SettingRoutes(self._runtime.configurer).routes())
        app.add_routes(ToolRoutes(self._runtime).routes())
        LogRoutes(self._runtime.home).add_to(app)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._authorize(request)
            return await handler(request)
        except RefusalError as refusal:
            return json_response(refusal.body, refusal.status)
        except web.HTTPClientError as error:
            return json_response({"error": error.reason}, error.status)
        except (HmapError, OSError) as error:
            status = next(code for kind, code in _STATUSES if isinstance(error, kind))
            if isinstance(error, OSError) and error.errno in DISK_FULL:
                status = 507
            text = self._runtime.journal.redact(str(explained(error)))
            return json_response({"error": text, **request.match_info}, status)

    def _authorize(self, request: web.Request) -> None:
        if any(admits(request) for admits in request.app[ADMISSIONS]):
            return
        headers = request.headers
        if self._needs_token:
            token = self._runtime.settings.secrets.manage_token
            if not auth.bears_token(headers.get("Authorization", ""), token):
                raise RefusalError(401, "a bearer token is needed: manage_token of secrets.json")
        elif (
            "Origin" in headers
            or headers.get("Sec-Fetch-Site", "none") != "none"
            or not is_local_url(f"//{headers.get('Host', '')}")
        ):
            raise RefusalError(403, "requests that a web page could send are refused")
        keep_connection(request)

    async def _list(self, _: web.Request) -> web.Response:
        return json_response(await self._of_each_plugin(self._supervisor.describe))

    async def _of_each_plugin(self, look: Callable[[str], Json]) -> list[Json]:
        """An open console asks every second, so others are served between the plugins."""
        records = []
        for name in self._supervisor.slots:
            await asyncio.sleep(0)
            if name in self._supervisor.slots:
                records.append(look(name))
        return records

    async def _detail(self, request: web.Request) -> web.Response:
        slot = self._supervisor.slot(request.match_info["name"])
        files = await asyncio.to_thread(sorted, (path.name for path in slot.folder.glob("*")))
        return json_response(self._supervisor.describe(slot.name) | {"files": files})

    async def _status(self, request: web.Request) -> web.Response:
        supervisor = self._supervisor
        if name := request.match_info.get("name"):
            return json_response(supervisor.status(name))
        return json_response(supervisor.summary(await self._of_each_plugin(supervisor.status)))

    async def _restart(self, request: web.Request) -> web.Response:
        return json_response(await self._supervisor.restart(request.match_info["name"]))

    async def _switch(self, request: web.Request) -> web.Response:
        name, enabled = request.match_info["name"], request.match_info["switch"] == "enable"
        await self._supervisor.set_enabled(name, enabled)
        answer = {"status": "enabled" if enabled else "disabled", "name": name}
        notes = {"warnings": [] if enabled else self._supervisor.left_wanting(name, None)}
        return json_response(answer | notes | self._supervisor.state(name).record())

    async def _reload(self, _: web.Request) -> web.Response:
        self._runtime.settings.reread()
        outcome = await self._supervisor.reload()
        if outcome.failed:
            raise RefusalError(422, str(outcome), **outcome._asdict())
        return json_response({"result": str(outcome), **outcome._asdict()})

    async def _usage(self, request: web.Request) -> web.Response:
        try:
            query = msgspec.convert(dict(request.query), _UsageQuery, strict=False)
        except msgspec.ValidationError as error:
            raise RefusalError(400, str(error)) from None
        return json_response(await self._runtime.usage.report(query.days, query.by))

    async def _back_up(self, _: web.Request) -> web.Response:
        """The copy has every secret, so it is left in the home, and never sent."""
        from hmapdev.runtime.backup.live import clear_when_packed, copy_home

        async with self._backing_up:
            too_deep = await copy_home(self._runtime)
        self._supervisor.tasks.start(clear_when_packed(self._runtime.home, self._backing_up))
        return json_response({"too_deep": sorted(too_deep)})

"""Add the console to the management API."""

from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from hmapdev.console.backups import Backups
from hmapdev.console.index_routes import IndexRoutes
from hmapdev.console.live import Live
from hmapdev.console.logins import Logins
from hmapdev.console.masking import masked
from hmapdev.runtime import codec
from hmapdev.runtime.manage.server import ADMISSIONS
from hmapdev.runtime.net.serving import json_response, keep_connection
from hmapdev.workbench.bench import Workbench
from homeagent.onebot import auth

_FILES = Path(__file__).with_name("page")

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    # The page asks before it loads a picture or a sound from another host.
    "img-src 'self' data: http: https:",
    "media-src data: http: https:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy to make them, no string can be given to the browser as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Console:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._logins = Logins(self._token, bench.runtime.home.path / ".logouts")

    def link(self, url: str) -> str:
        """Logs in once. A browser sends what follows the `#` to no server or proxy."""
        return f"{url}/#login={self._logins.new_code()}"

    def mount(self, app: web.Application) -> None:
        app.router.add_get("/", self._page, name="page")
        app.router.add_static("/console", _FILES, name="files")
        app.router.add_post("/sessions", self._log_in, name="login")
        app.router.add_get("/sessions/terms", self._terms, name="terms")
        app.router.add_delete("/sessions/current", self._log_out)
        app.router.add_get("/builds", self._builds)
        app.add_routes(IndexRoutes(self._bench.runtime).routes())
        Backups(self._bench.runtime).add_to(app)
        app[ADMISSIONS].append(self._admits)
        # Ahead of the guard, which is where failures become answers.
        app.middlewares.insert(0, self._mask_for_page)
        Live(self._bench.bot.transcript, self._bench.runtime).add_to(app)
        app.on_response_prepare.append(_add_headers)

    def _token(self) -> str:
        return self._bench.runtime.settings.secrets.manage_token

    def _admits(self, request: web.Request) -> bool:
        route = request.match_info.route.name
        if route == "login":
            # Under `--no-auth` nothing else checks the token.
            has_token = auth.bears_token(request.headers.get("Authorization", ""), self._token())
            return has_token or self._logins.redeem(_bearer(request))
        if self._logins.is_session(_bearer(request)):
            keep_connection(request)
            return True
        # The files hold no data, and show only a login form until the API answers them.
        return route in ("page", "files", "terms")

    @web.middleware
    async def _mask_for_page(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        response = await handler(request)
        if (
            isinstance(response, web.Response)
            and isinstance(response.body, bytes)
            and response.content_type == "application/json"
            and Logins.looks_like_session(_bearer(request))
            # What indexes publish holds no secret, and may be megabytes.
            and (request.match_info.route.name, response.status) != ("search", 200)
        ):
            answer = masked(codec.loads(response.body), self._bench.runtime.journal)
            return json_response(answer, response.status)
        return response

    async def _page(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(_FILES / "index.html")

    async def _log_in(self, _: web.Request) -> web.Response:
        return json_response({"session": self._logins.new_session()})

    async def _terms(self, _: web.Request) -> web.Response:
        return json_response({"takes_token": bool(self._token())})

    async def _log_out(self, request: web.Request) -> web.Response:
        self._logins.end(_bearer(request))
        return json_response({})

    async def _builds(self, _: web.Request) -> web.Response:
        builds = self._bench.builds.items()
        return json_response(
            [{"folder": str(folder.resolve()), **build._asdict()} for folder, build in builds]
        )


def _bearer(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)

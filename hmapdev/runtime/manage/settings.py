"""The routes that show and change a plugin's settings."""

from aiohttp import web

from hmapdev.runtime.errors import StartError
from hmapdev.runtime.manage.replies import RefusalError, json_body
from hmapdev.runtime.net.serving import json_response
from hmapdev.runtime.settings.review import Change, InvalidSettingsError
from hmapdev.runtime.supervise.configuring import Configurer


class SettingRoutes:
    def __init__(self, configurer: Configurer) -> None:
        self._configurer = configurer

    def routes(self) -> list[web.RouteDef]:
        path = "/plugins/{name}/config"
        return [web.get(path, self._show), web.put(path, self._change)]

    async def _show(self, request: web.Request) -> web.Response:
        return json_response(self._configurer.describe(request.match_info["name"]))

    async def _change(self, request: web.Request) -> web.Response:
        name, change = request.match_info["name"], await json_body(request, Change)
        try:
            return json_response(await self._configurer.change(name, change))
        except InvalidSettingsError as error:
            raise RefusalError(
                422, error.message, details=error.hint, fields=error.fields
            ) from None
        except StartError as error:
            raise RefusalError(422, error.message, details=error.hint, fields={}) from None

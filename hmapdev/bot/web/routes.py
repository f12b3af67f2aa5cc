"""The management API's routes for the bot: the simulated chat, and the count of messages."""

import time
from collections.abc import Iterator
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from hmapdev.bot.core import Bot
from hmapdev.bot.links.simulated.chat import Utterance
from hmapdev.bot.links.simulated.transcript import BOT_ID
from hmapdev.bot.web.rule_routes import RuleRoutes
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.manage.replies import RefusalError, json_body, query_of
from hmapdev.runtime.manage.server import ADMISSIONS
from hmapdev.runtime.net.address import HostPort
from hmapdev.runtime.net.serving import json_response
from hmapdev.runtime.tasks import Tasks
from homeagent.wire.frames import Json


class _Reading(Struct):
    after: int = 0
    wait: Annotated[float, Meta(ge=0, le=60)] = 0


class _Period(Struct):
    days: int = 7


class BotRoutes:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._transcript = bot.transcript
        self._settings = bot.settings
        self._started = time.time()
        self._waits = Tasks()

    def add_to(self, app: web.Application) -> None:
        self._transcript.is_served = True
        app.router.add_get("/chat", self._about)
        app.router.add_get("/chat/messages", self._read)
        app.router.add_post("/chat/messages", self._say)
        app.router.add_get("/traffic", self._traffic)
        app.add_routes(RuleRoutes(self._bot).routes())
        self._bot.pictures.add_to(app)
        # A plugin has no token.
        app[ADMISSIONS].append(lambda request: request.match_info.route.name == "picture")
        # A reader that is waiting for lines would hold up the stop.
        app.on_shutdown.append(lambda _: self._waits.cancel())

    async def _about(self, _: web.Request) -> web.Response:
        config, first_id = self._settings.config, self._transcript.first_id
        about = {
            "started": self._started,
            "connected_accounts": [link.account for link in self._bot.links.open if link.confirms],
            "accounts": self._bot.accounts.states(self._bot.habits.logins.logged_out),
            "logged_out": list(self._bot.habits.logins.logged_out),
            "sends_by_http": bool(config.onebot_http_base) and not self._transcript.takes_all,
            "first_id": first_id,
            "bot_id": first_id + BOT_ID,
            "bot_name": config.bot_name,
            "commands": list(self._commands()),
        }
        return json_response(about)

    def _commands(self) -> Iterator[Json]:
        """What to type for each of the plugins' commands, where that can be told."""
        prefix = self._settings.config.prefix
        for command, triggers in self._bot.triggers.usable():
            if triggers and not self._bot.triggers.is_builtin(command):
                node = command.item.get("node")
                text = ("/" if command.is_pattern else prefix) + triggers[0]
                yield {"text": text, "plugin": command.plugin, "help": node["help"] if node else ""}

    async def _read(self, request: web.Request) -> web.Response:
        reading = query_of(request, _Reading)
        await self._waits.start(self._transcript.wait_beyond(reading.after, reading.wait))
        return json_response({"lines": self._transcript.after(reading.after)})

    async def _say(self, request: web.Request) -> web.Response:
        said = await json_body(request, Utterance)
        host, port, *_ = request.get_extra_info("sockname") or ("", 0)
        try:
            return json_response(await self._bot.chat.say(said, HostPort(host, port)))
        except CallError as error:
            raise RefusalError(400, error.message) from None

    async def _traffic(self, request: web.Request) -> web.Response:
        return json_response(await self._bot.traffic.report(query_of(request, _Period).days))

"""The management API's routes for the simulated chat."""

import re
import time
from collections.abc import Iterator
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from hmapdev.bot.directory import Directory
from hmapdev.bot.links import Links
from hmapdev.bot.local import BOT_ID
from hmapdev.bot.outgoing import segments_to_send
from hmapdev.bot.pictures import PictureRoutes, add_addresses
from hmapdev.bot.simulator import Simulator, Utterance
from hmapdev.bot.transcript import FIRST_ID, Transcript
from hmapdev.runtime.manage.replies import RefusalError, json_body
from hmapdev.runtime.services.settings import Settings
from hmapdev.runtime.serving import json_response
from hmapdev.runtime.tasks import Tasks
from homeagent.wire.frames import Json

# The plain text that a pattern such as `^/roll (\d+)$` begins with.
_OPENING = re.compile(r"\^([\w/!#！-]{2,})")


class _Reading(Struct):
    after: int = 0
    wait: Annotated[float, Meta(ge=0, le=60)] = 0


class ChatRoutes:
    def __init__(
        self,
        simulator: Simulator,
        transcript: Transcript,
        links: Links,
        directory: Directory,
        settings: Settings,
    ) -> None:
        self._simulator = simulator
        self._transcript = transcript
        self._links = links
        self._directory = directory
        self._settings = settings
        self._started = time.time()
        self._waits = Tasks()

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/chat", self._about)
        app.router.add_get("/chat/messages", self._read)
        app.router.add_post("/chat/messages", self._say)
        PictureRoutes(self._transcript).add_to(app)
        # A reader that is waiting for lines would hold up the stop.
        app.on_shutdown.append(lambda _: self._waits.cancel())

    async def _about(self, _: web.Request) -> web.Response:
        accounts = [link.account for link in self._links.open if link.confirms]
        config = self._settings.config
        about = {
            "started": self._started,
            "connected_accounts": accounts,
            "sends_by_http": bool(config.onebot_http_base) and not self._links.stand_in,
            "first_id": FIRST_ID,
            "bot_id": FIRST_ID + BOT_ID,
            "bot_name": config.bot_name,
            "commands": list(self._commands()),
        }
        return json_response(about)

    def _commands(self) -> Iterator[Json]:
        """What to type for each of the plugins' commands, where that can be told."""
        prefix = next(iter(self._settings.config.command_prefixes), "")
        for slot, command in (*self._directory.commands, *self._directory.patterns):
            about = {
                "plugin": slot.name,
                "help": command["node"]["help"] if "node" in command else "",
            }
            if "pattern" not in command:
                yield {"text": prefix + command["node"]["name"], **about}
            elif opening := _OPENING.match(command["pattern"]):
                yield {"text": opening[1], **about}

    async def _read(self, request: web.Request) -> web.Response:
        try:
            reading = msgspec.convert(dict(request.query), _Reading, strict=False)
        except msgspec.ValidationError as error:
            raise RefusalError(400, f"bad query: {error}") from None
        await self._waits.start(self._transcript.wait_beyond(reading.after, reading.wait))
        return json_response({"lines": self._transcript.after(reading.after)})

    async def _say(self, request: web.Request) -> web.Response:
        said = await json_body(request, Utterance)
        add_addresses(segments_to_send(said.message), request)
        return json_response(await self._simulator.say(said))

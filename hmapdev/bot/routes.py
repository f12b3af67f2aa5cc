"""The management API's routes for the simulated chat."""

from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from hmapdev.bot.links import Links
from hmapdev.bot.local import BOT_ID
from hmapdev.bot.simulator import Simulator, Utterance
from hmapdev.bot.transcript import FIRST_ID, Transcript
from hmapdev.runtime.manage.replies import RefusalError, json_body
from hmapdev.runtime.serving import json_response


class _Reading(Struct):
    after: int = 0
    wait: Annotated[float, Meta(ge=0, le=60)] = 0


class ChatRoutes:
    def __init__(self, simulator: Simulator, transcript: Transcript, links: Links) -> None:
        self._simulator = simulator
        self._transcript = transcript
        self._links = links

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/chat", self._about),
            web.get("/chat/messages", self._read),
            web.post("/chat/messages", self._say),
        ]

    async def _about(self, _: web.Request) -> web.Response:
        accounts = [link.account for link in self._links.open if link.confirms]
        ids = {"first_id": FIRST_ID, "bot_id": FIRST_ID + BOT_ID}
        return json_response({"connected_accounts": accounts, **ids})

    async def _read(self, request: web.Request) -> web.Response:
        try:
            reading = msgspec.convert(dict(request.query), _Reading, strict=False)
        except msgspec.ValidationError as error:
            raise RefusalError(400, f"bad query: {error}") from None
        await self._transcript.wait_beyond(reading.after, reading.wait)
        return json_response({"lines": self._transcript.after(reading.after)})

    async def _say(self, request: web.Request) -> web.Response:
        return json_response(await self._simulator.say(await json_body(request, Utterance)))

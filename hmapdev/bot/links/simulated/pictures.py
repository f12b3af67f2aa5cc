"""Give a simulated user's picture an address, since plugins fetch pictures as QQ serves them."""

import secrets
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from hmapdev.bot.links.simulated.replies import pictures_in
from hmapdev.bot.links.simulated.transcript import Transcript
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.net.address import HostPort
from homeagent.onebot import inline
from homeagent.onebot.pictures import inline_content
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    from aiohttp import web

PATH = "/chat/pictures/"


class Pictures:
    """A picture is served for as long as the transcript has its message."""

    def __init__(self, transcript: Transcript, layers: AsyncExitStack) -> None:
        # What the addresses given so far begin with.
        self.prefixes: list[str] = []
        self.watchers: list[Callable[[], None]] = []
        self._transcript = transcript
        self._layers = layers
        self._own_server: HostPort | None = None

    async def add_addresses(self, segments: list[Json], server: HostPort | None) -> None:
        """None can be guessed. Without a `server` that has the route, we start one."""
        for data in filter(inline.content, pictures_in(segments)):
            if not inline_content(data):
                raise CallError("a picture's file is not base64")
            if "url" not in data:
                prefix = f"http://{server or await self._listen()}{PATH}"
                data["url"] = prefix + secrets.token_hex(16)
                if prefix not in self.prefixes:
                    self.prefixes.append(prefix)
                    for watcher in self.watchers:
                        watcher()

    def add_to(self, app: "web.Application") -> None:
        app.router.add_get(PATH + "{name}", self._serve, name="picture")

    async def _listen(self) -> HostPort:
        from aiohttp import web

        from hmapdev.runtime.net.serving import listening

        if not self._own_server:
            self.add_to(app := web.Application())
            serving = listening(app, HostPort("127.0.0.1", 0))
            self._own_server = await self._layers.enter_async_context(serving)
        return self._own_server

    async def _serve(self, request: "web.Request") -> "web.Response":
        from aiohttp import web

        said = (line for line in reversed(self._transcript.after(0)) if line["kind"] == "message")
        for line in said:
            for data in pictures_in(line["event"]["message"]):
                if str(data.get("url")).endswith(request.path):
                    picture = inline_content(data)
                    return web.Response(body=picture, content_type=inline.picture_type(picture))
        return web.json_response({"error": "there is no such picture"}, status=404)

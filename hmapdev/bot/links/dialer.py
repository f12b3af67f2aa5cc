"""Hold a socket open to a QQ client that is itself the server."""

import asyncio
from contextlib import suppress

import aiohttp

from hmapdev.bot.config import BotSettings
from hmapdev.bot.links import sockets
from hmapdev.bot.links.complaints import Complaints
from hmapdev.bot.links.receiver import Receiver
from hmapdev.bot.links.routing import Links
from hmapdev.bot.messages.events import BadEventError
from hmapdev.runtime.logs.journal import Journal

REDIAL_SECONDS: float = 3
# NapCat accepts any socket, and then at once either greets it or refuses its token.
_GREETING_SECONDS = 2
_WRONG_TOKEN = 1403

_TOKEN_REFUSED = (
    "the QQ client at onebot_ws_uri refused our token\n"
    "Set onebot_token in secrets.json to the token of its WebSocket server."
)


class Dialer:
    def __init__(
        self, settings: BotSettings, inbox: Receiver, links: Links, journal: Journal
    ) -> None:
        self._settings = settings
        self._inbox = inbox
        self._links = links
        self._journal = journal
        self._complaints = Complaints(journal)

    async def stay_connected(self, uri: str) -> None:
        async with aiohttp.ClientSession() as session:
            while True:
                try:
                    await self._connect(session, uri)
                except aiohttp.WSServerHandshakeError as error:
                    self._complaints.make(_refusal(error.status))
                except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
                    self._complaints.make("onebot_ws_uri must look like ws://HOST:PORT")
                except (aiohttp.ClientError, OSError) as error:
                    self._complaints.make(f"cannot reach onebot_ws_uri: {error}")
                await asyncio.sleep(REDIAL_SECONDS)

    async def _connect(self, session: aiohttp.ClientSession, uri: str) -> None:
        token = self._settings.secrets.onebot_token
        async with session.ws_connect(
            uri,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            heartbeat=sockets.HEARTBEAT_SECONDS,
            max_msg_size=sockets.RECEIVE_LIMIT,
        ) as socket:
            first, greeting = None, None
            with suppress(TimeoutError, BadEventError):
                first = await socket.receive(_GREETING_SECONDS)
                greeting = sockets.decoded(first)
            greeting = greeting if isinstance(greeting, dict) else {}
            if greeting.get("retcode") == _WRONG_TOKEN:
                self._complaints.make(_TOKEN_REFUSED)
            elif socket.closed:
                self._complaints.make("the QQ client at onebot_ws_uri closes each socket at once")
            else:
                await self._serve(socket, str(greeting.get("self_id") or ""), first)

    async def _serve(
        self, socket: sockets.WebSocket, account: str, first: aiohttp.WSMessage | None
    ) -> None:
        self._complaints.forget()
        link = sockets.SocketLink(
            socket, self._inbox, self._complaints, confirms=True, account=account
        )
        self._journal.record("status", "", "connected to onebot_ws_uri")
        self._links.add(link, preferred=True)
        try:
            if first:
                await link.take(first)
            await link.serve()
        finally:
            self._links.remove(link)
        self._journal.record("status", "", "disconnected from onebot_ws_uri")


def _refusal(status: int) -> str:
    if status in (401, 403):
        return _TOKEN_REFUSED
    return (
        f"onebot_ws_uri answered HTTP {status}, and not as a WebSocket\n"
        "Give the port and path of the QQ client's WebSocket server."
    )

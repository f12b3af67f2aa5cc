"""The ways out to QQ clients, and the choice of one for each action."""

import asyncio
import json
import time
from contextlib import suppress
from typing import Protocol

from hmapdev.bot.outgoing import failed
from hmapdev.runtime.services.settings import Settings
from hmapdev.runtime.web import Clients
from homeagent.onebot import results
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

# NapCat tries again after 30 s, and a handler that awaits its send has 60.
RECONNECT_WAIT_SECONDS: float = 45


class Link(Protocol):
    """A connection to something that carries out OneBot actions."""

    # The QQ account behind it, where that is known.
    account: str
    # Whether it reports results. One that does is a QQ client, and only one may get an action.
    confirms: bool

    @property
    def closed(self) -> bool: ...

    async def send(self, action: Json) -> x.Sent: ...


class Links:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        # In order of preference.
        self.open: list[Link] = []
        # Takes every action, in a bot that is only being tried.
        self.stand_in: Link | None = None
        self._settings = settings
        self._clients = clients
        # For each account that has lost its link, until when actions wait for another.
        self._awaited: dict[str, float] = {}
        self._arrival = asyncio.Event()

    def add(self, link: Link, *, preferred: bool = False) -> None:
        """An account that connects again has usually lost its old link without our knowing."""
        older = [n for n, old in enumerate(self.open) if old.account == link.account]
        if preferred:
            self.open.insert(0, link)
        elif link.account and older:
            self.open.insert(older[0], link)
        else:
            self.open.append(link)
        self._arrival.set()
        self._arrival = asyncio.Event()

    def remove(self, link: Link) -> None:
        if link in self.open:
            self.open.remove(link)
            self.expect(link.account)

    def expect(self, account: str) -> None:
        """For a while, hold the account's actions until it has a link."""
        now = time.monotonic()
        self._awaited = {other: end for other, end in self._awaited.items() if end > now}
        self._awaited[account] = now + RECONNECT_WAIT_SECONDS

    @property
    def can_ask(self) -> bool:
        """Whether there is a QQ client that would answer a query."""
        has_client = any(link.confirms for link in self.open)
        return not self.stand_in and (has_client or bool(self._settings.config.onebot_http_base))

    async def carry(self, action: Json, account: str, origin: Link | None) -> x.Sent:
        """Send for `account`, or for any if it is empty, and by `origin` if that will do."""
        if self.stand_in:
            return await self.stand_in.send(action)
        # A socket stays listed while it is closing.
        for link in [link for link in self.open if link.closed]:
            self.remove(link)
        if links := self._usable(account, origin) or await self._reconnected(account):
            first, *_ = await asyncio.gather(*(link.send(action) for link in links))
            return first
        return await self._post(action)

    def _usable(self, account: str, origin: Link | None) -> list[Link]:
        usable = [link for link in self.open if _serves(link.account, account)]
        if origin and origin in usable:
            if not origin.account:
                return [origin]
            return [next(link for link in usable if link.account == origin.account)]
        clients = [link for link in usable if link.confirms]
        return clients[:1] or usable

    async def _reconnected(self, account: str) -> list[Link]:
        ends = [end for lost, end in self._awaited.items() if _serves(lost, account)]
        if ends and not self._settings.config.onebot_http_base:
            with suppress(TimeoutError):
                async with asyncio.timeout(max(ends) - time.monotonic()):
                    while not self._usable(account, None):
                        await self._arrival.wait()
        return self._usable(account, None)

    async def _post(self, action: Json) -> x.Sent:
        base = self._settings.config.onebot_http_base
        if not base:
            return failed("no OneBot client is connected, and onebot_http_base is not set")
        import httpx

        headers = {"Content-Type": "application/json"}
        if token := self._settings.secrets.onebot_token:
            headers["Authorization"] = f"Bearer {token}"
        try:
            response = await self._clients.to(base).post(
                f"{base.rstrip('/')}/{action['action']}",
                # As ASCII, since NapCat garbles a character that is split between two packets.
                content=json.dumps(action["params"]),
                headers=headers,
            )
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
            return failed(f"cannot reach onebot_http_base: {error}")
        except httpx.HTTPError as error:
            return {"status": "unconfirmed", "error": type(error).__name__}
        return results.of_http(response.status_code, response.content)


def _serves(account: str, wanted: str) -> bool:
    return not account or not wanted or account == wanted

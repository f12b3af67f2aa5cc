"""The ways out to QQ clients, and the choice of one for each action."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from cachetools import FIFOCache

from hmapdev.bot.config import BotSettings
from hmapdev.bot.messages.outgoing import failed
from hmapdev.bot.messages.requests import Link
from hmapdev.bot.plugins.metrics import Metrics
from hmapdev.runtime import codec
from hmapdev.runtime.errors import UnavailableError
from hmapdev.runtime.net.clients import Clients
from homeagent.onebot import privacy, readback, results, uploads
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

# NapCat tries again after 30 s, and a handler that awaits its send has 60.
RECONNECT_WAIT_SECONDS: float = 45
# Of the actions that wait for one client.
MAX_UNSENT = 64 << 20

_REPOST_SECONDS = 1
_MOST_POSTERS = 100


class Links:
    def __init__(self, settings: BotSettings, clients: Clients, metrics: Metrics) -> None:
        # In order of preference.
        self.open: list[Link] = []
        # Told when an account may have come or gone.
        self.watchers: list[Callable[[], None]] = []
        # How many actions are waiting for a client to come.
        self.held = 0
        self._settings = settings
        self._clients = clients
        self._metrics = metrics
        self._posters: FIFOCache[str, None] = FIFOCache(_MOST_POSTERS)
        # For each account that has no link, until when actions wait for one.
        self._expected: dict[str, float] = {}
        self._arrival = asyncio.Event()
        self._unsent: Counter[Link | str] = Counter()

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
        self._changed()

    def remove(self, link: Link) -> None:
        if link in self.open:
            self.open.remove(link)
            self.expect(link.account)
            self._changed()

    def add_poster(self, account: str) -> None:
        """An account that posts its events, and may be the one at `onebot_http_base`."""
        if account and account not in self._posters:
            self._posters[account] = None
            self._changed()

    def expect(self, account: str) -> None:
        """For a while, hold the account's actions until it has a link. Empty stands for any."""
        now = time.monotonic()
        self._expected = {other: end for other, end in self._expected.items() if end > now}
        self._expected[account] = now + RECONNECT_WAIT_SECONDS

    def seconds_expected(self, account: str) -> float:
        ends = [end for other, end in self._expected.items() if _serves(other, account)]
        return max(0, max(ends, default=0) - time.monotonic())

    @property
    def accounts(self) -> list[str]:
        """Those that an action can reach just now."""
        posters = self._posters if self._settings.config.onebot_http_base else ()
        return list(
            dict.fromkeys([*(link.account for link in self.open if link.account), *posters])
        )

    @property
    def can_ask(self) -> bool:
        """Whether there is a QQ client that would answer a query."""
        has_client = any(link.confirms for link in self.open)
        return has_client or bool(self._settings.config.onebot_http_base)

    async def carry(self, action: Json, account: str, origin: Link | None) -> x.Sent:
        """Send for `account`, or for any if it is empty, and by `origin` if that will do."""
        client, size = origin or account, len(codec.dumps(action))
        if self._unsent[client] >= MAX_UNSENT:
            self._metrics.dropped["actions"] += 1
            return failed(f"{MAX_UNSENT >> 20} MiB are already waiting for that client")
        self._unsent[client] += size

        def ask(name: str, params: Json) -> Awaitable[x.Sent]:
            return self._carry({"action": name, "params": params}, account, origin)

        try:
            if privacy.names_a_group(action["action"], action["params"]) and all(
                link.confirms for link in self._usable(account, origin)
            ):
                params = await privacy.kept_private(ask, action["action"], action["params"])
                action = action | {"params": params}
            sent = await self._carry(action, account, origin, is_large=size > uploads.PIECE)
            return await readback.confirmed(ask, action["action"], action["params"], sent)
        finally:
            self._unsent[client] -= size
            if not self._unsent[client]:
                del self._unsent[client]

    async def _carry(
        self, action: Json, account: str, origin: Link | None, *, is_large: bool = False
    ) -> x.Sent:
        while not (links := self._usable(account, origin)):
            try:
                return await (_in_pieces(self._post, action) if is_large else self._post(action))
            except UnavailableError as error:
                if not (seconds := self.seconds_expected(account)):
                    return failed(error.message)
            await self._wait_for_client(seconds)
        if is_large and links[0].confirms:
            return await _in_pieces(links[0].send, action)
        first, *_ = await asyncio.gather(*(link.send(action) for link in links))
        return first

    async def _wait_for_client(self, seconds: float) -> None:
        if self._settings.config.onebot_http_base:
            seconds = min(seconds, _REPOST_SECONDS)
        self.held += 1
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrival.wait(), seconds)
        finally:
            self.held -= 1

    def _usable(self, account: str, origin: Link | None) -> list[Link]:
        # A socket stays listed while it is closing.
        for link in [link for link in self.open if link.closed]:
            self.remove(link)
        usable = [link for link in self.open if _serves(link.account, account)]
        if origin and origin in usable:
            if not origin.account:
                return [origin]
            return [next(link for link in usable if link.account == origin.account)]
        clients = [link for link in usable if link.confirms]
        return clients[:1] or usable

    async def _post(self, action: Json) -> x.Sent:
        """Raises `UnavailableError` if nothing was sent, and a client may yet come."""
        base, token = self._settings.config.onebot_http_base, self._settings.secrets.onebot_token
        if not base:
            raise UnavailableError("no OneBot client is connected, and onebot_http_base is not set")
        if not token.isascii():
            return failed("onebot_token in secrets.json must be ASCII")
        await self._clients.load()
        import httpx

        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        try:
            response = await self._clients.to(base).post(
                f"{base.rstrip('/')}/{action['action']}",
                # As ASCII, since NapCat garbles a character that is split between two packets.
                content=json.dumps(action["params"]),
                headers=headers,
            )
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
            raise UnavailableError(f"cannot reach onebot_http_base: {error}") from None
        except httpx.HTTPError as error:
            return {"status": "unconfirmed", "error": type(error).__name__}
        return results.of_http(response.status_code, response.content)

    def _changed(self) -> None:
        for watcher in self.watchers:
            watcher()


def _in_pieces(send: Callable[[Json], Awaitable[x.Sent]], action: Json) -> Awaitable[x.Sent]:
    """All by one way, since only that client has the pieces."""

    def act(name: str, params: Json) -> Awaitable[x.Sent]:
        return send({"action": name, "params": params})

    return uploads.send(act, action["action"], action["params"])


def _serves(account: str, wanted: str) -> bool:
    return not account or not wanted or account == wanted

"""The bot's accounts, and which of them knows a chat."""

from collections.abc import Collection
from functools import partial

from cachetools import FIFOCache, TTLCache

from hmapdev.bot.config import QQ
from hmapdev.bot.links.gateways import Gateways
from hmapdev.bot.links.routing import Links
from hmapdev.bot.messages.events import Event, MessageEvent
from hmapdev.bot.messages.outgoing import recipient
from hmapdev.bot.messages.requests import Request
from hmapdev.bot.plugins.directory import Owned
from hmapdev.runtime.services.database import Database
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

MAX_KNOWN_CHATS = 100_000

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS chat_accounts "
    "(id INTEGER PRIMARY KEY, chat TEXT NOT NULL, account TEXT NOT NULL, UNIQUE (chat, account))"
)
_LISTS = {"group_id": "get_group_list", "user_id": "get_friend_list"}
_CACHED = 10_000
_FRIENDS_SECONDS = 60


def chat_of(ids: Json, action: str = "") -> str:
    """Of an event, or of an action's params."""
    _, user_id, group_id = recipient(action, ids)
    return f"user_id:{user_id}" if user_id else f"group_id:{group_id}" if group_id else ""


class Accounts:
    def __init__(self, links: Links, gateways: Gateways, database: Database) -> None:
        self._links = links
        self._gateways = gateways
        self._database = database
        self._stored: FIFOCache[tuple[str, str], None] = FIFOCache(_CACHED)
        # Each that has been connected or has heard an event in this run, with its platform.
        self._own: set[tuple[str, str]] = set()
        self._ever_connected: set[str] = set()
        self._friends: TTLCache[str, list[str]] = TTLCache(_CACHED, _FRIENDS_SECONDS)
        database.ensure(_SCHEMA)

    def connected(self) -> list[str]:
        """Each as `platform:id`."""
        names = [f"{QQ}:{account}" for account in self._links.accounts]
        return sorted({*names, *self._gateways.accounts()})

    def states(self, logged_out: Collection[str]) -> list[Json]:
        """Of each real account that this run has met."""
        connected, states = self.connected(), []
        for platform, account in sorted(self._own | {(QQ, each) for each in logged_out}):
            name = f"{platform}:{account}"
            if platform == QQ and account in logged_out:
                state = "logged_out"
            elif name in connected:
                state = "connected"
            else:
                state = "disconnected" if name in self._ever_connected else "posting"
            states.append({"platform": platform, "id": account, "state": state})
        return states

    def refresh(self) -> None:
        self._ever_connected.update(self.connected())
        names = (name.partition(":") for name in self.connected())
        self._own |= {(platform, account) for platform, _, account in names}

    def refuses_own(self, request: Request, event: Event) -> str:
        """Two of them in one group would answer each other for ever."""
        platform, user_id, _ = event.speaker
        user, account = str(user_id), str(event.payload.get("self_id"))
        if event.payload.get("self_id") and not request.is_simulated:
            self._own.add((platform, account))
        is_own = user != account and (platform, user) in self._own
        return "it comes from another of the home's accounts" if is_own else ""

    async def is_friend(self, account: str, user_id: x.Id) -> bool:
        if not (friends := self._friends.get(account)):
            friends = self._friends[account] = await self._listed(account, "user_id")
        return str(user_id) in friends

    async def observe(self, request: Request, event: Event) -> None:
        """Learn from an event that came by a QQ client or a gateway."""
        payload = event.payload
        if request.collected is not None or event.speaker.platform != QQ:
            return
        known = chat_of(payload), str(payload.get("self_id") or "")
        is_about_bot = payload.get("user_id") == payload.get("self_id")
        if is_about_bot and event.is_of("group_decrease"):
            self._stored.pop(known, None)
            query = "DELETE FROM chat_accounts WHERE chat = ? AND account = ?"
            self._database.write_later(
                "a chat's account", partial(self._database.run, query, *known)
            )
        elif isinstance(event, MessageEvent) or event.is_of("group_increase"):
            self._remember(*known)

    async def choose(self, chat: str, preferred: str) -> str:
        """The account to reach a chat by. It is `preferred` unless another knows better."""
        query = "SELECT account FROM chat_accounts WHERE chat = ? ORDER BY id DESC"
        known: list[str] = await self._database.read(partial(self._database.column, query, chat))
        # Any account may write to a member of its groups, whom no list of friends has.
        if not (known or (preferred and chat.startswith("user_id"))):
            known = await self._ask_clients(chat, preferred)
        if preferred in known:
            return preferred
        connected = self.connected()
        ready = [account for account in known if f"{QQ}:{account}" in connected]
        expected = [account for account in known if self._links.seconds_expected(account)]
        return (*ready, *expected, preferred)[0]

    async def _ask_clients(self, chat: str, first: str) -> list[str]:
        """For a chat in which nobody has spoken yet."""
        key, _, number = chat.partition(":")
        accounts = sorted(self._links.accounts, key=lambda account: account != first)
        for account in accounts if len(accounts) > 1 else ():
            if number in await self._listed(account, key):
                self._remember(chat, account)
                return [account]
        return []

    def can_ask(self, account: str) -> bool:
        return bool(self._links.can_ask or self._acting_gateway(account))

    async def ask(self, account: str, action: str, params: Json) -> object:
        """The answer to a query of the bot's own, or None."""
        query = {"action": action, "params": params}
        if gateway := self._acting_gateway(account):
            return (await self._gateways.act(gateway, query)).get("data")
        return (await self._links.carry(query, account, None)).get("data")

    def _acting_gateway(self, account: str) -> Owned[x.Gateway] | None:
        gateway = self._gateways.find({"self_id": account})
        return gateway if gateway and "actions" in gateway.item else None

    async def listing(self, account: str, key: str) -> list[Json]:
        """An account's groups or friends, as its client gives them."""
        listed = await self.ask(account, _LISTS[key], {})
        listed = listed if isinstance(listed, list) else []
        return [each for each in listed if isinstance(each, dict) and key in each]

    async def _listed(self, account: str, key: str) -> list[str]:
        return [str(each[key]) for each in await self.listing(account, key)]

    def _remember(self, chat: str, account: str) -> None:
        if chat and account and (chat, account) not in self._stored:
            self._stored[chat, account] = None
            self._database.write_later("a chat's account", partial(self._store, chat, account))

    def _store(self, chat: str, account: str) -> None:
        query = "REPLACE INTO chat_accounts (chat, account) VALUES (?, ?)"
        row = self._database.run(query, chat, account).lastrowid or 0
        self._database.run("DELETE FROM chat_accounts WHERE id <= ?", row - MAX_KNOWN_CHATS)

"""The bot's accounts, and which of them knows a chat."""

from functools import partial

from cachetools import FIFOCache

from hmapdev.bot.links.gateways import Gateways
from hmapdev.bot.links.routing import Links
from hmapdev.bot.messages.events import QQ, Event, MessageEvent
from hmapdev.bot.messages.requests import Request
from hmapdev.runtime.services.database import Database
from homeagent.wire.frames import Json

MAX_KNOWN_CHATS = 100_000

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS chat_accounts "
    "(id INTEGER PRIMARY KEY, chat TEXT NOT NULL, account TEXT NOT NULL, UNIQUE (chat, account))"
)
_LISTS = {"group_id": "get_group_list", "user_id": "get_friend_list"}
_CACHED = 10_000


def chat_of(ids: Json) -> str:
    """Of an event or of an action's params. A private message may name a group as well."""
    is_group = ids.get("group_id") and ids.get("message_type") != "private"
    key = "group_id" if is_group else "user_id"
    return f"{key}:{ids[key]}" if ids.get(key) else ""


class Accounts:
    def __init__(self, links: Links, gateways: Gateways, database: Database) -> None:
        self._links = links
        self._gateways = gateways
        self._database = database
        self._stored: FIFOCache[tuple[str, str], None] = FIFOCache(_CACHED)
        database.ensure(_SCHEMA)

    def connected(self) -> list[str]:
        """Each as `platform:id`."""
        names = [f"{QQ}:{account}" for account in self._links.accounts]
        return sorted({*names, *self._gateways.accounts()})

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
            sent = await self._links.carry({"action": _LISTS[key], "params": {}}, account, None)
            listed = sent.get("data")
            for each in listed if isinstance(listed, list) else ():
                if isinstance(each, dict) and str(each.get(key)) == number:
                    self._remember(chat, account)
                    return [account]
        return []

    def _remember(self, chat: str, account: str) -> None:
        if chat and account and (chat, account) not in self._stored:
            self._stored[chat, account] = None
            self._database.write_later("a chat's account", partial(self._store, chat, account))

    def _store(self, chat: str, account: str) -> None:
        query = "REPLACE INTO chat_accounts (chat, account) VALUES (?, ?)"
        row = self._database.run(query, chat, account).lastrowid or 0
        self._database.run("DELETE FROM chat_accounts WHERE id <= ?", row - MAX_KNOWN_CHATS)

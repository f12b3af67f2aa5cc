"""The access rules for which the QQ client must be asked something first."""

from hmapdev.bot.config import QQ
from hmapdev.bot.links.accounts import Accounts
from hmapdev.bot.messages.outgoing import Sending, recipient
from hmapdev.bot.rules.access import NOT_A_FRIEND, Access


class AccessLookups:
    def __init__(self, access: Access, accounts: Accounts) -> None:
        self._access = access
        self._accounts = accounts

    async def refuses_action(self, sending: Sending) -> str:
        if sending.message_id is not None and (reason := await self._refuses_source(sending)):
            return reason
        to = sending.to
        if not (sending.is_push and to.user_id and self._access.must_be_friend(to)):
            return ""
        if to.platform == QQ and await self._accounts.is_friend(sending.account, to.user_id):
            return ""
        return NOT_A_FRIEND

    async def _refuses_source(self, sending: Sending) -> str:
        """An action that names a message reaches that message's group."""
        plugin, account = sending.plugin, sending.account
        if not (self._access.leaves_out_groups(plugin) and self._accounts.can_ask(account)):
            return ""
        found = await self._accounts.ask(account, "get_msg", {"message_id": sending.message_id})
        source = recipient("", found if isinstance(found, dict) else {})
        return "" if source.user_id else self._access.refuses_chat(plugin, source)

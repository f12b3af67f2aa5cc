"""Who may use the bot, where, and with which plugins."""

from functools import lru_cache

from hmapdev.bot.config import QQ, BotSettings, Groups, qualified
from hmapdev.bot.messages.events import Event, MessageEvent, Speaker
from hmapdev.bot.messages.outgoing import Sending, is_query
from hmapdev.bot.messages.requests import Request
from hmapdev.bot.messages.simulated import any_simulated
from hmapdev.bot.rules.admins import Admins
from hmapdev.runtime.logs.journal import Journal
from homeagent.onebot.rate import Window
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

NOT_A_FRIEND = "access.private lets only friends chat in private"

_CACHED_GROUPS = 4096


class Access:
    def __init__(self, settings: BotSettings, admins: Admins, journal: Journal) -> None:
        self._journal = journal
        self._explained = Window(3600)
        self._settings = settings
        self._admins = admins
        # Each is asked several times for every message.
        self.off_in = lru_cache(_CACHED_GROUPS)(self._off_in)
        self.refuses_group = lru_cache(_CACHED_GROUPS)(self._why_not_served)
        settings.watchers[:0] = [self.off_in.cache_clear, self.refuses_group.cache_clear]

    def refuses_event(self, request: Request, event: Event) -> str:
        speaker, payload = event.speaker, event.payload
        if speaker.group_id is not None:
            reason = self.refuses_group(speaker.platform, speaker.group_id)
            # An admin who gets no answer will look for the cause in the log.
            if reason and speaker in self._admins and self._explained.is_first(reason):
                self._journal.record("warning", "", f"{reason}: see access.groups in config.json")
            return reason or self._refuses_user(speaker)
        if isinstance(event, MessageEvent):
            is_friend = payload.get("sub_type") == "friend" or request.is_simulated
            if not is_friend and self.must_be_friend(speaker):
                return NOT_A_FRIEND
        elif event.is_of("request") or speaker.user_id in (0, payload.get("self_id")):
            # Neither a request for friendship nor news of the account is a chat.
            return self._refuses_user(speaker)
        return self._refuses_private(speaker)

    async def refuses_action(self, sending: Sending) -> str:
        to = sending.to
        if to.user_id and is_query(sending.action):  # Looking a person up does not reach them.
            to = to._replace(user_id=0)
        return self.refuses_chat(sending.plugin, to)

    def refuses_chat(self, plugin: str, to: Speaker) -> str:
        """Why the plugin may do nothing there."""
        if to.group_id is not None:
            if plugin in self.off_in(to.platform, to.group_id):
                return f"{plugin} is off in the group {to.group_id}"
            if reason := self.refuses_group(to.platform, to.group_id):
                return reason
        return self._refuses_private(to) if to.user_id else ""

    def leaves_out_groups(self, plugin: str) -> bool:
        rules = self._settings.config.access
        return rules.groups is not None or bool(rules.blocked_groups) or plugin in rules.plugins

    def blocks(self, user: x.Id) -> bool:
        return user in self._settings.config.access.blocked_users

    def must_be_friend(self, speaker: Speaker) -> bool:
        return self._settings.config.access.private == "friends" and speaker not in self._admins

    def _off_in(self, platform: str, group_id: x.Id | None) -> frozenset[str]:
        """The plugins that neither hear nor speak there."""
        if not group_id:
            return frozenset()
        group = qualified(group_id, platform)
        return frozenset(
            name
            for name, rules in self._settings.config.access.plugins.items()
            if group in rules.opted_out or not _serves(rules, group)
        )

    def off_for(self, event: Json) -> frozenset[str]:
        return self.off_in(str(event.get("platform") or QQ), str(event.get("group_id") or ""))

    def _why_not_served(self, platform: str, group_id: x.Id) -> str:
        is_served = _serves(self._settings.config.access, qualified(group_id, platform))
        return "" if is_served else f"access leaves out the group {group_id}"

    def _refuses_user(self, speaker: Speaker) -> str:
        blocked = self._settings.config.access.blocked_users
        is_blocked = blocked and qualified(speaker.user_id, speaker.platform) in blocked
        if is_blocked and speaker not in self._admins:
            return f"the user {speaker.user_id} is blocked"
        return ""

    def _refuses_private(self, speaker: Speaker) -> str:
        if self._settings.config.access.private == "admins" and speaker not in self._admins:
            return "access.private lets only admins chat in private"
        return self._refuses_user(speaker)


def _serves(rules: Groups, group: x.Id) -> bool:
    if group in rules.blocked_groups:
        return False
    # The owner tries the bot in the console's groups, which no list of real ones has.
    return rules.groups is None or group in rules.groups or any_simulated([group])

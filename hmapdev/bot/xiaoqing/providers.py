"""The plugins that answer a link, the bot's name and small talk."""

from hmapdev.bot.config import BotSettings
from hmapdev.bot.outbound.replier import Replier
from hmapdev.bot.pipeline import Heard
from hmapdev.bot.plugins.directory import Directory
from hmapdev.bot.rules.mutes import Mutes
from hmapdev.runtime.errors import CallError
from homeagent.onebot import addresses
from homeagent.wire import extensions as x

_URL_PLUGIN = "url_parser"
_DEFAULT_PROVIDER = "smalltalk"
# This provider also gets the group messages that are not addressed to the bot.
_EAGER_PROVIDER = "xiaoqing_chat"


class Providers:
    def __init__(
        self, settings: BotSettings, directory: Directory, mutes: Mutes, replier: Replier
    ) -> None:
        self._settings = settings
        self._directory = directory
        self._mutes = mutes
        self._replier = replier

    async def offer(self, heard: Heard) -> bool:
        wording, group_id = heard.wording, heard.message.speaker.group_id
        provider = str(self._settings.config.plugins.get("smalltalk_provider", _DEFAULT_PROVIDER))
        if wording.is_empty:
            return False
        if wording.is_url_only:
            if heard.is_for_bot and not self._mutes.silences(group_id):
                await self._describe_url(heard)
            return True
        if not (heard.in_session or wording.has_command_prefix):
            await self._replier.inform(heard, provider, "observe")
        if heard.is_for_bot and wording.is_only_bot_name:
            return await self._let_provider_answer(heard, provider, "name_only")
        if wording.looks_like_command or not (heard.is_for_bot or provider == _EAGER_PROVIDER):
            return False
        if self._mutes.silences(group_id):
            return True
        return await self._let_provider_answer(heard, provider, "smalltalk")

    async def _describe_url(self, heard: Heard) -> None:
        is_wanted = self._directory.playing(_URL_PLUGIN, "url")
        if is_wanted and await addresses.is_public_url(heard.wording.clean_text):
            await self._let_answer(heard, _URL_PLUGIN, "url")

    async def _let_provider_answer(self, heard: Heard, provider: str, role: x.Role) -> bool:
        if await self._let_answer(heard, provider, role):
            return True
        has_stand_in = provider not in (_DEFAULT_PROVIDER, _EAGER_PROVIDER)
        return has_stand_in and await self._let_answer(heard, _DEFAULT_PROVIDER, role)

    async def _let_answer(self, heard: Heard, plugin: str, role: x.Role) -> bool:
        try:
            return await self._replier.let_answer(heard, plugin, role)
        except CallError as error:
            self._replier.record_failure(heard.request, plugin, error)
            return False

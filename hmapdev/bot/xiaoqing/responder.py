"""Who answers a link, the bot's name, an unknown command and small talk."""

import random

from hmapdev.bot import urls
from hmapdev.bot.directory import Directory
from hmapdev.bot.mutes import Mutes
from hmapdev.bot.policy import Heard
from hmapdev.bot.replier import Replier
from hmapdev.bot.talk import Talk
from hmapdev.bot.xiaoqing import replies
from hmapdev.runtime.services.settings import Settings
from homeagent.wire import extensions as x
from homeagent.wire.commands import first_word

_URL_PLUGIN = "url_parser"
_DEFAULT_PROVIDER = "smalltalk"
# This provider also gets the group messages that are not addressed to the bot.
_EAGER_PROVIDER = "xiaoqing_chat"
# This one is no plugin, but the model itself.
_MODEL_PROVIDER = "agent"


class SmallTalk:
    def __init__(
        self, settings: Settings, directory: Directory, mutes: Mutes, replier: Replier, talk: Talk
    ) -> None:
        self._settings = settings
        self._directory = directory
        self._mutes = mutes
        self._replier = replier
        self._talk = talk

    async def respond(self, heard: Heard, *, matched: bool) -> None:
        wording = heard.wording
        word, _ = first_word(wording.clean_text)
        if not (heard.in_session or wording.is_url_only or wording.has_command_prefix):
            await self._replier.inform(heard, self._provider, "observe")
        if not heard.is_for_bot:
            if self._provider == _EAGER_PROVIDER and not wording.is_url_only:
                await self._small_talk(heard)
        elif wording.is_url_only:
            await self._describe_url(heard)
        elif wording.is_only_bot_name:
            if not await self._let_provider_answer(heard, "name_only"):
                await self._replier.say(heard, random.choice(replies.CALLED))
        elif wording.has_command_prefix and word[:1].isalpha():
            if not matched:
                await self._replier.say(heard, replies.unknown_command(word))
        elif not wording.is_empty:
            await self._small_talk(heard)

    @property
    def _provider(self) -> str:
        return str(self._settings.config.plugins.get("smalltalk_provider", _DEFAULT_PROVIDER))

    def _is_muted(self, heard: Heard) -> bool:
        return heard.message.speaker.group_id in self._mutes

    async def _describe_url(self, heard: Heard) -> None:
        wanted = self._directory.playing(_URL_PLUGIN, "url") and not self._is_muted(heard)
        if wanted and await urls.is_public(heard.wording.clean_text):
            await self._replier.let_answer(heard, _URL_PLUGIN, "url")

    async def _small_talk(self, heard: Heard) -> None:
        if not (self._is_muted(heard) or await self._let_provider_answer(heard, "smalltalk")):
            speaker, text = heard.message.speaker, heard.wording.clean_text
            chosen = self._provider == _MODEL_PROVIDER
            await self._talk.answer(heard.request, speaker, text, chosen=chosen)

    async def _let_provider_answer(self, heard: Heard, role: x.Role) -> bool:
        if await self._replier.let_answer(heard, self._provider, role):
            return True
        if self._provider in (_DEFAULT_PROVIDER, _EAGER_PROVIDER):
            return False
        return await self._replier.let_answer(heard, _DEFAULT_PROVIDER, role)

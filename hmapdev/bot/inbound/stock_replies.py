"""The bot's own answers to an unknown command and to its bare name."""

import random

from hmapdev.bot.config import BUILTIN, BotSettings
from hmapdev.bot.inbound.triggers import Triggers
from hmapdev.bot.messages import phrases, trace
from hmapdev.bot.outbound.replier import Replier
from hmapdev.bot.pipeline import Heard
from homeagent.wire.commands import first_word


class StockReplies:
    def __init__(self, settings: BotSettings, triggers: Triggers, replier: Replier) -> None:
        self._settings = settings
        self._triggers = triggers
        self._replier = replier

    async def to_unknown_command(self, heard: Heard) -> bool:
        if not heard.wording.looks_like_command:
            return False
        config, triggers = self._settings.config, self._triggers
        word, _ = heard.trigger or first_word(heard.wording.clean_text)
        # What is off in a group has been turned off for the sake of quiet.
        is_off = any(each.plugin in heard.off for each in triggers.by_trigger.get(word, ()))
        if heard.is_command or heard.is_answered or is_off:
            return True
        trace.stopped("unmatched", f"no command takes {config.prefix}{word}")
        if config.unknown_commands:
            words = phrases.unknown_command(
                word, config.prefix, "" if BUILTIN in heard.off else triggers.help
            )
            await self._replier.say(heard, words)
        return True

    async def to_bare_name(self, heard: Heard) -> bool:
        if is_called := heard.is_for_bot and heard.wording.is_only_bot_name:
            await self._replier.say(heard, random.choice(phrases.CALLED))
        return is_called

"""The bot's own answers to an unknown command and to its bare name."""

import random

from hmapdev.bot.inbound.triggers import Triggers
from hmapdev.bot.messages import phrases
from hmapdev.bot.outbound.replier import Replier
from hmapdev.bot.pipeline import Heard
from homeagent.wire.commands import first_word


async def give_stock_reply(triggers: Triggers, replier: Replier, heard: Heard) -> bool:
    wording = heard.wording
    if heard.is_for_bot and wording.is_only_bot_name:
        await replier.say(heard, random.choice(phrases.CALLED))
        return True
    if wording.looks_like_command and not (heard.is_command or heard.is_answered):
        word, _ = first_word(wording.clean_text)
        await replier.say(heard, phrases.unknown_command(word, triggers.help))
    return wording.looks_like_command

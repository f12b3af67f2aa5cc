"""The bot with every framework in it."""

from hmapdev.bot.core import Bot
from hmapdev.bot.maibot import joining as maibot
from hmapdev.bot.xiaoqing import joining as xiaoqing
from hmapdev.runtime.core import Runtime


def make_bot(runtime: Runtime) -> Bot:
    bot = Bot(runtime)
    for framework in (maibot, xiaoqing):
        framework.join(bot)
    bot.directory.refresh()
    return bot

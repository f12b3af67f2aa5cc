from functools import partial

from hmapdev.bot.core import Bot
from hmapdev.bot.rules.grants import SECRET_ADMIN
from hmapdev.bot.rules.rights import ANYONE, Right
from hmapdev.bot.xiaoqing.providers import Providers
from hmapdev.bot.xiaoqing.secret_admin import SecretAdmin
from hmapdev.bot.xiaoqing.services import Overview, tell_of_send

_MANAGING_SECRETS = Right((SECRET_ADMIN,), for_admin=True, in_private=True)


def join(bot: Bot) -> None:
    runtime = bot.runtime
    providers = Providers(bot.settings, bot.directory, bot.mutes, bot.replier)
    bot.pipeline.small_talk.insert(0, providers.offer)
    bot.services.offer(Overview(bot.metrics, bot.sessions), right=ANYONE)
    bot.services.offer(SecretAdmin(runtime.home, bot.settings), right=_MANAGING_SECRETS)
    bot.outbox.watchers.append(partial(tell_of_send, bot))
    bot.response_mode_headers.append("X-XiaoQing-Response-Mode")

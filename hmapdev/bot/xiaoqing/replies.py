"""What the bot says for itself. Clients match on these, so they are XiaoQing's exactly."""

from hmapdev.bot.policy import Phrases
from homeagent.wire import xiaoqing

PHRASES = Phrases(
    forbidden="权限不足",
    wrong_chat="当前会话类型不支持此命令",
    not_group_admin="需要当前群管理员或群主权限",
    unavailable="⚠️ 插件暂时不可用，请稍后重试",
    session_unavailable="⚠️ 会话插件暂时不可用，请稍后重试",
    session_ended=xiaoqing.SESSION_ENDED,
    exit_words=xiaoqing.EXIT_WORDS,
    failure=xiaoqing.public_error,
)
CALLED = ("叫我干嘛", "嗯？", "在的~", "有事吗？")
RESPONSE_MODE_HEADER = "X-XiaoQing-Response-Mode"

_LONGEST_QUOTED_WORD = 20


def unknown_command(word: str) -> str:
    shown = word if len(word) <= _LONGEST_QUOTED_WORD else f"{word[:_LONGEST_QUOTED_WORD]}..."
    return f"❓ 未知命令: /{shown}\n💡 输入 /help 查看可用命令"

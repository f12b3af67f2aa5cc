"""The fixed words that XiaoQing's adapter and the bot's XiaoQing policy both use."""

EXIT_WORDS = ("退出", "取消", "exit", "quit", "q")
SESSION_ENDED = "已退出当前对话"


def public_error(request_id: str) -> str:
    return f"操作失败，请稍后重试（错误码：XQ-PLUGIN-UNEXPECTED；request_id：{request_id}）"

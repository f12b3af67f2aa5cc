"""MaiBot's hooks. Checks use this table, and each bundle carries it for the adapter."""

from typing import NamedTuple


class Hook(NamedTuple):
    can_abort: bool
    timeout: float


def _group(prefix: str, names: str, hook: Hook) -> dict[str, Hook]:
    return {f"{prefix}.{name}": hook for name in names.split()}


FIRED = {
    **_group("chat", "receive.before_process receive.after_process", Hook(True, 60)),
    "chat.command.before_execute": Hook(True, 60),
    "chat.command.after_execute": Hook(False, 60),
    **_group("send_service", "after_build_message before_send", Hook(True, 5)),
    "send_service.after_send": Hook(False, 5),
}
# Those inside MaiBot's own planner, emoji picker and learning, which the runtime does not have.
NEVER_FIRED = {
    **_group("maisaka.planner", "before_request after_response", Hook(False, 6)),
    **_group(
        "maisaka.replyer", "before_request before_model_request after_response", Hook(False, 6)
    ),
    "maisaka.reply.before_post_process": Hook(False, 6),
    **_group("emoji.maisaka", "before_select after_select", Hook(True, 5)),
    "emoji.register.after_build_description": Hook(True, 5),
    **_group("expression.select", "before_select after_selection", Hook(True, 5)),
    **_group("expression.learn", "after_extract before_upsert", Hook(True, 5)),
    **_group("jargon", "extract.before_persist inference.before_finalize", Hook(True, 5)),
}
HOOKS = FIRED | NEVER_FIRED

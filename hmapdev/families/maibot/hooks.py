"""MaiBot's hooks. Checks use this table, and each bundle carries it for the adapter."""

from typing import NamedTuple


class HookRule(NamedTuple):
    can_abort: bool
    timeout: float


def _group(prefix: str, names: str, rule: HookRule) -> dict[str, HookRule]:
    return {f"{prefix}.{name}": rule for name in names.split()}


FIRED = {
    **_group("chat", "receive.before_process receive.after_process", HookRule(True, 60)),
    "chat.command.before_execute": HookRule(True, 60),
    "chat.command.after_execute": HookRule(False, 60),
    **_group("send_service", "after_build_message before_send", HookRule(True, 5)),
    "send_service.after_send": HookRule(False, 5),
    **_group("maisaka.planner", "before_request after_response", HookRule(False, 6)),
    **_group("maisaka.replyer", "before_request before_model_request", HookRule(False, 6)),
    **_group("maisaka", "replyer.after_response reply.before_post_process", HookRule(False, 6)),
}
# Those inside MaiBot's own emoji picker and learning, which the runtime does not have.
NEVER_FIRED = {
    **_group("emoji.maisaka", "before_select after_select", HookRule(True, 5)),
    "emoji.register.after_build_description": HookRule(True, 5),
    **_group("expression.select", "before_select after_selection", HookRule(True, 5)),
    **_group("expression.learn", "after_extract before_upsert", HookRule(True, 5)),
    **_group("jargon", "extract.before_persist inference.before_finalize", HookRule(True, 5)),
}
HOOKS = FIRED | NEVER_FIRED

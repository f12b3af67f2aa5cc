"""What a plugin of any kind may do only if the owner has said so in config.json."""

import re

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.settings import Settings

# A quick operation can ban and kick, and a raw packet can do anything.
_GUARDED_ACTIONS = {
    "moderate": (
        "set_group_ban",
        "set_group_whole_ban",
        "set_group_anonymous_ban",
        "set_group_kick",
        "set_group_admin",
        "set_group_leave",
        "delete_friend",
        "delete_unidirectional_friend",
        "bot_exit",
        "set_restart",
        "reboot_normal",
        "handle_quick_operation",
        "send_packet",
    ),
    "credentials": (
        "get_cookies",
        "get_csrf_token",
        "get_credentials",
        "get_clientkey",
        "get_rkey",
        "nc_get_rkey",
        "send_packet",
    ),
}
# Nothing else is let through, since a client might read it as one of those.
_ACTION = re.compile(r"[._]?([A-Za-z]\w*)", re.ASCII)


class Grants:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def require(self, plugin: str, grant: str, purpose: str) -> None:
        if grant not in self._settings.config.grants.get(plugin, ()):
            fix = f'add "grants": {{"{plugin}": ["{grant}"]}} to config.json'
            raise CallError(f"{purpose} needs the owner's grant: {fix}")

    def require_for_action(self, plugin: str, action: str) -> None:
        match = _ACTION.fullmatch(action)
        if not match:
            raise CallError(f"{action[:80]!r} is not the name of an action")
        for grant, guarded in _GUARDED_ACTIONS.items():
            # By their start, since a client also takes each with a suffix such as `_async`.
            if match[1].lower().startswith(guarded):
                self.require(plugin, grant, action)

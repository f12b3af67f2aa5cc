"""OneBot actions for plugins, in place of MaiBot's NapCat adapter. Some need the owner's grant."""

import re

from hmapdev.bot.outbox import Outbox
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.services.settings import Settings
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

# A quick operation can ban and kick, and a raw packet can do anything.
_GUARDED = {
    "moderate": (
        *("set_group_ban", "set_group_whole_ban", "set_group_anonymous_ban", "set_group_kick"),
        *("set_group_admin", "set_group_leave", "delete_friend", "bot_exit", "set_restart"),
        *("handle_quick_operation", "send_packet"),
    ),
    "credentials": (
        *("get_cookies", "get_csrf_token", "get_credentials", "get_clientkey", "get_rkey"),
        *("nc_get_rkey", "send_packet"),
    ),
}
_ACTION = re.compile(r"[._]?([A-Za-z]\w*)", re.ASCII)


class Actions:
    def __init__(self, settings: Settings, outbox: Outbox) -> None:
        self._settings = settings
        self._outbox = outbox

    @method("onebot.call")
    async def call(
        self, caller: PluginProcess, action: str, given: Json, request_id: str = ""
    ) -> x.Sent:
        if not (match := _ACTION.fullmatch(action)):
            raise CallError(f"{action!r} is not the name of an action")
        self._require_grants(caller.name, match[1].lower())
        # Here the plugin speaks OneBot itself, where a string may hold CQ codes.
        is_coded = isinstance(given.get("message"), str) and not given.get("auto_escape")
        if is_coded and action.startswith("send_") and action.endswith("_msg"):
            given = given | {"message": messages.parse_cq(given["message"])}
        send = x.Send(action=action, params=given, request_id=request_id)
        return await self._outbox.send_for_plugin(caller, send)

    def _require_grants(self, plugin: str, action: str) -> None:
        granted = self._settings.config.grants.get(plugin, [])
        for grant, actions in _GUARDED.items():
            # By their start, since a client also takes each with a suffix such as `_async`.
            if action.startswith(actions) and grant not in granted:
                fix = f'add "grants": {{"{plugin}": ["{grant}"]}} to config.json'
                raise CallError(f"{action} needs the owner's grant: {fix}")

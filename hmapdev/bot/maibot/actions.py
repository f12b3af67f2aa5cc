"""OneBot actions for plugins, in place of MaiBot's NapCat adapter."""

from hmapdev.bot.outbound.outbox import Outbox
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json


class Actions:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox

    @method("onebot.call")
    async def call(
        self, caller: PluginProcess, action: str, given: Json, request_id: str = ""
    ) -> x.Sent:
        # Here the plugin speaks OneBot itself, where a string may hold CQ codes.
        is_coded = isinstance(given.get("message"), str) and not given.get("auto_escape")
        if is_coded and action.startswith("send_") and action.endswith("_msg"):
            given = given | {"message": messages.parse_cq(given["message"])}
        send = x.Send(action=action, params=given, request_id=request_id)
        return await self._outbox.send_for_plugin(caller, send)

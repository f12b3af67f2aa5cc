"""What a XiaoQing plugin can learn of the whole bot: its figures and its sent messages."""

from hmapdev.bot.core import Bot
from hmapdev.bot.messages.outgoing import Outgoing
from hmapdev.bot.plugins.metrics import Metrics
from hmapdev.bot.plugins.sessions import Sessions
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.home.config import Seconds
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.supervise.slot import Slot
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

_OBSERVING_SERVICE = "core.observe_outgoing_action"


class Overview:
    def __init__(self, metrics: Metrics, sessions: Sessions) -> None:
        self._metrics = metrics
        self._sessions = sessions

    @method("xiaoqing.metrics")
    def metrics(self) -> Json:
        return self._metrics.report()

    @method("xiaoqing.metrics.record")
    def record(self, caller: PluginProcess, name: str, seconds: Seconds, is_error: bool) -> None:
        self._metrics.record(caller.name, name, seconds, is_error)

    @method("xiaoqing.sessions")
    def sessions(self, caller: PluginProcess) -> list[Json]:
        return [
            {"user_id": speaker.user_id, "group_id": speaker.group_id, "session": session}
            for speaker, session in self._sessions.all_active().items()
            if session["plugin"] == caller.name
        ]


def tell_of_send(bot: Bot, author: str, outgoing: Outgoing) -> None:
    """Lets a chat plugin remember what other plugins have said as the bot."""

    async def tell(slot: Slot, handler: str) -> None:
        params = outgoing.params | {"message": outgoing.segments}
        action = {"action": f"send_{outgoing.chat_type}_msg", "params": params}
        context = x.Context(kind="system", event=outgoing.as_event())
        arguments = {"args": [action], "kwargs": {"source_plugin": author}}
        try:
            await bot.invoker.at_once(slot, handler, context, arguments)
        except CallError as error:
            bot.runtime.journal.record("error", slot.name, f"{_OBSERVING_SERVICE} failed: {error}")

    for slot, service in bot.directory.services:
        if service["name"] == _OBSERVING_SERVICE:
            bot.tasks.start(tell(slot, service["handler"]))

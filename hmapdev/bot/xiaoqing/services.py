"""What a XiaoQing plugin can learn of the whole bot: its figures and its sent messages."""

from hmapdev.bot.messages.outgoing import Outgoing
from hmapdev.bot.plugins.directory import Directory, Owned
from hmapdev.bot.plugins.invoker import Invoker
from hmapdev.bot.plugins.metrics import Metrics
from hmapdev.bot.plugins.sessions import Sessions
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.home.config import Seconds
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.tasks import Tasks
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


class SendObservers:
    """Lets a chat plugin remember what other plugins have said as the bot."""

    def __init__(
        self, directory: Directory, invoker: Invoker, tasks: Tasks, journal: Journal
    ) -> None:
        self._directory = directory
        self._invoker = invoker
        self._tasks = tasks
        self._journal = journal

    def tell(self, author: str, outgoing: Outgoing) -> None:
        for service in self._directory.services:
            if service.item["name"] == _OBSERVING_SERVICE:
                self._tasks.start(self._tell_one(service, author, outgoing))

    async def _tell_one(self, service: Owned[x.Service], author: str, outgoing: Outgoing) -> None:
        params = outgoing.params | {"message": outgoing.segments}
        action = {"action": f"send_{outgoing.chat_type}_msg", "params": params}
        context = x.Context(kind="system", event=outgoing.as_event())
        arguments = {"args": [action], "kwargs": {"source_plugin": author}}
        try:
            await self._invoker.at_once(service.slot, service.item["handler"], context, arguments)
        except CallError as error:
            problem = f"{_OBSERVING_SERVICE} failed: {error}"
            self._journal.record("error", service.slot.name, problem)

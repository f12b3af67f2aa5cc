"""Named points where plugins may watch, change or stop what is happening."""

from typing import NamedTuple

from hmapdev.bot.directory import Directory, Owned
from hmapdev.bot.invoker import Invoker
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.tasks import Tasks
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

MAX_BACKGROUND_TASKS = 10_000


class Fired(NamedTuple):
    stopped: bool
    arguments: Json


class Hooks:
    def __init__(
        self, directory: Directory, invoker: Invoker, tasks: Tasks, journal: Journal
    ) -> None:
        self._directory = directory
        self._invoker = invoker
        self._tasks = tasks
        self._journal = journal

    def among(self, names: tuple[str, ...]) -> list[str]:
        """Those that have a handler."""
        return [name for name in names if name in self._directory.hooks]

    async def fire(self, name: str, arguments: Json, context: x.Context) -> Fired:
        """A handler's arguments replace all of the last ones. Missing keys keep their originals."""
        current = arguments
        for hook in self._directory.hooks.get(name, ()):
            if hook.item.get("blocking"):
                outcome = await self._run(hook, current, context)
                current = outcome.get("arguments", current)
                if outcome.get("stop"):
                    return Fired(True, arguments | current)
            elif len(self._tasks) < MAX_BACKGROUND_TASKS:
                self._tasks.start(self._run(hook, current, context))
            else:
                self._journal.record("error", hook.slot.name, f"too busy to observe {name}")
        return Fired(False, arguments | current)

    async def _run(self, hook: Owned[x.Hook], arguments: Json, context: x.Context) -> x.Outcome:
        slot, item = hook
        try:
            timeout = item.get("timeout", 0)
            return await self._invoker.at_once(slot, item["handler"], context, arguments, timeout)
        except CallError as error:
            self._journal.record("error", slot.name, f"hook {item['name']} failed: {error}")
            return {"stop": item.get("stop_on_error", False)}

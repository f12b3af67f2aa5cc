"""Named points where plugins may watch, change or stop what is happening."""

import asyncio
from typing import NamedTuple

from hmapdev.bot.messages import trace
from hmapdev.bot.plugins.directory import Directory, Owned
from hmapdev.bot.plugins.invoker import Invoker
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.tasks import Tasks
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json


class Fired(NamedTuple):
    stopped: bool
    arguments: Json
    # The plugins that changed the arguments.
    editors: list[str]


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

    async def fire(
        self,
        name: str,
        arguments: Json,
        context: x.Context,
        in_order: asyncio.Future[None] | None = None,
    ) -> Fired:
        """A handler's arguments replace all of the last ones. Missing keys keep their originals.

        Handlers that only watch are called once `in_order` is done.
        """
        current, editors = arguments, []
        # A message on its way out may be for another chat than the context's.
        about = x.Context(event=arguments.get("message") or {})
        for hook in self._directory.hooks.get(name, ()):
            if self._invoker.is_off(hook.slot.name, about):
                continue
            if not hook.item.get("blocking"):
                self._watch(hook, current, context, in_order)
                continue
            outcome = await self._run(hook, current, context)
            if outcome.get("arguments", current) != current:
                current = outcome["arguments"]
                editors.append(hook.slot.name)
            if outcome.get("stop"):
                trace.stopped("hook", f"its hook on {name} stopped it", hook.slot.name)
                return Fired(True, arguments | current, editors)
        return Fired(False, arguments | current, editors)

    def _watch(
        self,
        hook: Owned[x.Hook],
        arguments: Json,
        context: x.Context,
        in_order: asyncio.Future[None] | None,
    ) -> None:
        async def watch() -> None:
            await due.wait()
            await self._run(hook, arguments, context)

        due = asyncio.Event()
        self._tasks.start(watch())
        if in_order:
            # Tasks begin in the order that they were made, but callbacks in that of the turns.
            in_order.add_done_callback(lambda _: due.set())
        else:
            due.set()

    async def _run(self, hook: Owned[x.Hook], arguments: Json, context: x.Context) -> x.Outcome:
        slot, item = hook
        try:
            timeout = item.get("timeout", 0)
            return await self._invoker.at_once(slot, item["handler"], context, arguments, timeout)
        except CallError as error:
            self._journal.record("error", slot.name, f"hook {item['name']} failed: {error}")
            trace.note("failure", plugin=slot.name, error=str(error))
            return {"stop": item.get("stop_on_error", False)}

"""The methods of upstream's main branch by which a plugin stops and starts another."""

import asyncio

from hmapdev.runtime.errors import StartError
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.slot import Slot
from hmapdev.runtime.supervisor import Supervisor
from homeagent.wire.frames import Json


class PluginControl:
    """Neither change outlasts the runtime. Each runs as our task, in case the caller goes."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    @method("plugin.mgrStop")
    async def stop(self, caller: PluginProcess, name: str) -> None:
        stopping = self._supervisor.tasks.start(_stop(self._supervisor.slot(name)))
        if name != caller.name:
            await asyncio.shield(stopping)

    @method("plugin.mgrStart")
    async def start(self, name: str) -> None:
        slot = self._supervisor.slot(name)
        if not (slot.live_process or slot.starting):
            await self._supervisor.tasks.finish(self._supervisor.restart(name))
            if not (state := self._supervisor.state(name)).works:
                raise StartError(state.reason)

    @method("plugin.mgrIsRuntimeStopped")
    def is_stopped(self, name: str) -> Json:
        slot = self._supervisor.slots.get(name)
        return {"runtime_stopped": bool(slot and not (slot.live_process or slot.starting))}


async def _stop(slot: Slot) -> None:
    async with slot.stopped():
        pass

"""The `plugin.` methods, by which a plugin lists, reloads, stops and starts others."""

import asyncio

from hmapdev.runtime.errors import StartError
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.supervise.supervisor import Supervisor
from homeagent.wire.frames import Json


class PluginControl:
    """No change outlasts the runtime. Each runs as our task, in case the caller goes."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    @method("plugin.mgrStop")
    async def stop(self, caller: PluginProcess, name: str) -> None:
        stopping = self._supervisor.tasks.start(self._supervisor.slot(name).stop())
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

    @method("plugin.reloadOne")
    async def reload(self, caller: PluginProcess, name: str) -> None:
        supervisor = self._supervisor
        reload = supervisor.tasks.start(supervisor.reload([supervisor.slot(name).name], force=True))
        if name != caller.name and (failed := (await asyncio.shield(reload)).failed):
            raise StartError(failed[name])

    @method("plugin.listLoaded")
    def list_loaded(self) -> Json:
        slots = self._supervisor.slots.values()
        return {"plugins": [slot.name for slot in slots if slot.process or slot.starting]}

    @method("plugin.isDisabled")
    def is_disabled(self, name: str) -> Json:
        return {"disabled": self._supervisor.is_disabled(name)}

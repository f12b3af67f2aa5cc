"""The methods by which a process offers things and uses its shared memory."""

import asyncio
from collections.abc import Callable
from typing import Any

from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process.plugin import STAGE_SECONDS, PluginProcess
from hmapdev.runtime.process.registrations import Offer, Registrations
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.supervise.supervisor import Supervisor
from homeagent.wire import health
from homeagent.wire.extensions import WITHDRAW_OUTPUT
from homeagent.wire.frames import Json
from homeagent.wire.ring import EventType
from homeagent.wire.stage import Stage

_POLICIES = {"context_policy": ("none", "prune"), "recall_policy": ("none", "auto")}


def _offer(name: str, definition: Json | None, **known: Any) -> Offer:
    if not name:
        raise CallError("a tool or a channel needs a name")
    given = {key: value for key, value in (definition or {}).items() if value}
    for key, choices in _POLICIES.items():
        if given.get(key, "none") not in choices:
            raise CallError(f"{name}: {key} must be {' or '.join(choices)}")
    if given.get("NoMemory"):
        given["no_memory"] = True
    return codec.checked(given | known | {"name": name}, Offer, "def")


class Registration:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    @method("tool.register")
    def tool(
        self,
        caller: PluginProcess,
        name: str,
        definition: Json | None = None,
        has_cleaner: bool = False,
    ) -> None:
        self._claim(caller, name, lambda offers: offers.tools)
        caller.offers.tools[name] = _offer(name, definition, has_cleaner=has_cleaner)

    @method("input.register")
    def input(
        self,
        caller: PluginProcess,
        name: str,
        definition: Json | None = None,
        has_cleaner: bool = False,
    ) -> None:
        caller.offers.inputs[name] = _offer(name, definition, has_cleaner=has_cleaner)

    @method("output.register")
    def output(
        self,
        caller: PluginProcess,
        name: str,
        caps: int = 0,
        desc: str = "",
        definition: Json | None = None,
        has_cleaner: bool = False,
    ) -> None:
        self._claim(caller, name, lambda offers: offers.outputs)
        offer = _offer(name, definition, caps=caps, description=desc, has_cleaner=has_cleaner)
        caller.offers.outputs[name] = offer

    @method(WITHDRAW_OUTPUT.name)
    def withdraw_output(self, caller: PluginProcess, name: str) -> None:
        caller.offers.outputs.pop(name, None)

    def _claim(
        self, caller: PluginProcess, name: str, among: Callable[[Registrations], dict[str, Offer]]
    ) -> None:
        for slot in self._supervisor.slots.values():
            if slot.name != caller.name and name in among(slot.offers):
                raise CallError(f"{name} already belongs to the plugin {slot.name}")

    @method("stage.register")
    def stage(self, caller: PluginProcess, stage: Stage, scope: str = "") -> None:
        caller.offers.stages[stage] = scope

    @method("api.register")
    def api(self, name: str) -> None:
        """Nothing here calls a plugin's APIs."""

    @method("lifecycle.autoRestart")
    def auto_restart(self, caller: PluginProcess, enabled: bool = False) -> None:
        caller.offers.auto_restart = enabled

    @method(health.METHOD)
    def heartbeat(self, caller: PluginProcess, problems: list[str]) -> None:
        caller.health.beat(problems)

    @method("events.subscribe")
    def subscribe(self, caller: PluginProcess, types: tuple[EventType, ...] = ()) -> None:
        caller.offers.events.update(types)

    @method("events.unsubscribe")
    def unsubscribe(self, caller: PluginProcess) -> None:
        caller.offers.events.clear()

    @method("stage.lock")
    async def lock(self, caller: PluginProcess) -> None:
        try:
            async with asyncio.timeout(STAGE_SECONDS):
                await caller.stage_lock.acquire()
        except TimeoutError:
            raise CallError("timed out waiting for the stage lock") from None

    @method("stage.unlock")
    def unlock(self, caller: PluginProcess) -> None:
        if not caller.stage_lock.locked():
            raise CallError("the stage lock is not held")
        caller.stage_lock.release()

    @method("arena.alloc")
    def allocate(self, caller: PluginProcess, size: int) -> Json:
        return {"ref": caller.memory.lend(size)}

    @method("arena.free")
    def free(self, caller: PluginProcess, ref: dict[str, int]) -> None:
        caller.memory.take_back(ref)

"""Call a chat plugin's handlers, within its limits. Where it is off, each declines unasked."""

import asyncio
import math
import time
from weakref import WeakKeyDictionary, WeakValueDictionary

from hmapdev.bot.messages import trace
from hmapdev.bot.plugins.metrics import Metrics
from hmapdev.bot.plugins.state import SharedState
from hmapdev.bot.rules.access import Access
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallTimeoutError, UnavailableError
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.supervise.slot import Slot
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json


class _Load:
    """One process's share of the work, and its record of timeouts."""

    def __init__(self, process: PluginProcess) -> None:
        self._limit = 1 if process.offers.chat.get("sequential") else process.limits.parallel_limit
        self._places: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()
        self.in_turn = 0
        self.at_once = 0
        self.timeouts = 0
        self.paused_until = 0.0

    def places(self, handler: str, context: x.Context) -> asyncio.Semaphore:
        """For each handler and account, so that a slow command or client holds up no other."""
        key = (handler, context.get("event", {}).get("self_id")) if self._limit > 1 else None
        places = self._places.get(key)
        if places is None:
            places = self._places[key] = asyncio.Semaphore(self._limit)
        return places


class Invoker:
    def __init__(self, state: SharedState, access: Access, metrics: Metrics) -> None:
        self._access = access
        self._state = state
        self._metrics = metrics
        self._loads: WeakKeyDictionary[PluginProcess, _Load] = WeakKeyDictionary()

    async def in_turn(
        self, slot: Slot, handler: str, context: x.Context, arguments: Json, timeout: float = 0
    ) -> x.Outcome:
        """For work that starts outside any plugin. It queues behind the plugin's other work."""
        if self.is_off(slot.name, context):
            return {"declined": True}
        process = slot.ready_now() or await slot.ready()
        load = self._load(process)
        self._require_room(process, load.in_turn)
        load.in_turn += 1
        try:
            async with load.places(handler, context):
                if (slot.ready_now() or await slot.ready()) is process:
                    return await self._call(process, handler, context, arguments, timeout)
        finally:
            load.in_turn -= 1
        # It was reloaded while we waited, so queue at the new process.
        return await self.in_turn(slot, handler, context, arguments, timeout)

    async def at_once(
        self, slot: Slot, handler: str, context: x.Context, arguments: Json, timeout: float = 0
    ) -> x.Outcome:
        """For hooks and services, which a running handler of the same plugin may be waiting on."""
        if self.is_off(slot.name, context):
            return {"declined": True}
        if not (process := slot.ready_now()):
            # Two plugins that are starting may each be waiting on a hook of the other.
            try:
                async with asyncio.timeout(timeout or None):
                    process = await slot.ready()
            except TimeoutError:
                raise UnavailableError(f"{slot.name} is still starting") from None
        load = self._load(process)
        self._require_room(process, load.at_once)
        load.at_once += 1
        try:
            return await self._call(process, handler, context, arguments, timeout)
        finally:
            load.at_once -= 1

    def is_off(self, plugin: str, context: x.Context) -> bool:
        return "event" in context and plugin in self._access.off_for(context["event"])

    def _require_room(self, process: PluginProcess, calls: int) -> None:
        if calls >= process.limits.parallel_limit + process.limits.admission_queue_limit:
            self._metrics.dropped["calls"] += 1
            raise UnavailableError(f"too many calls are waiting for {process.name}")

    def _load(self, process: PluginProcess) -> _Load:
        load = self._loads.get(process)
        if load is None:
            load = self._loads[process] = _Load(process)
        return load

    async def _call(
        self, process: PluginProcess, handler: str, context: x.Context, arguments: Json, wait: float
    ) -> x.Outcome:
        load = self._load(process)
        if load.paused_until and time.monotonic() < load.paused_until:
            raise UnavailableError(f"{process.name} is paused after repeated timeouts")
        if not wait:
            wait = math.inf if process.offers.chat.get("no_timeout") else process.timeout
        self._state.catch_up(process)
        invocation = {"handler": handler, "context": context, "arguments": arguments}
        try:
            with trace.step("handler", plugin=process.name, name=handler) as facts:
                answer = await process.call_extension(x.INVOKE.name, invocation, wait)
                load.timeouts = 0
                outcome = codec.checked(answer or {}, x.Outcome, f"the outcome of {handler}")
                if outcome.get("declined"):
                    facts["declined"] = True
        except CallTimeoutError:
            # Exceptions do not count: anyone could pause a plugin with three bad messages.
            load.timeouts += 1
            if load.timeouts >= process.limits.failure_threshold:
                load.paused_until = time.monotonic() + process.limits.cooldown_seconds
            raise CallTimeoutError(f"{handler} of {process.name} timed out") from None
        return outcome

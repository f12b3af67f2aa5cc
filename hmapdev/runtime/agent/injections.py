"""The `io.` methods, by which plugins give the agent input."""

import asyncio
from typing import Literal

from hmapdev.runtime.agent.conversation import Input
from hmapdev.runtime.agent.core import INTERRUPT_LEVELS, Agent
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.process.registrations import Offer
from hmapdev.runtime.services.methods import method
from homeagent.wire.frames import Json


class Injections:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    @method(
        "io.injectText",
        "io.injectInterrupt",
        "io.injectTextNoMem",
        "io.injectInputSync",
        "io.injectMedia",
        "io.injectInterruptMedia",
        "io.injectMediaSync",
    )
    def inject(
        self,
        caller: PluginProcess,
        called: str,
        source: str = "",
        channel: str = "",
        text: str = "",
        blocks: tuple[Json, ...] = (),
        no_memory: bool = False,
        context_policy: Literal["", "none", "prune"] = "",
        cleaner_name: str = "",
        priority: str = "",
    ) -> object:
        is_interrupt, is_awaited = "Interrupt" in called, called.endswith("Sync")
        if not (text or blocks):
            return {"reply": ""} if is_awaited else None
        if priority and not (is_interrupt and priority.upper() in INTERRUPT_LEVELS):
            caution = f"the priority {priority} does nothing: L1 to L3 order interrupts"
            caller.warn_once("priority", caution)
        given = Input(text, source or caller.name, channel, list(blocks), plugin=caller.name)
        declared = self._input_channel(caller, given)
        given.no_memory = no_memory or "NoMem" in called or is_interrupt or declared.no_memory
        given.context_policy = context_policy or declared.context_policy
        given.cleaner = cleaner_name or declared.name
        reply = self._agent.submit(given, interrupt=is_interrupt, priority=priority)
        if not is_awaited:
            return None
        # Its start may be waiting for this very reply.
        caller.may_be_heard.set()
        self._agent.start()
        return _awaited(reply)

    def _input_channel(self, caller: PluginProcess, given: Input) -> Offer:
        inputs = caller.offers.inputs
        if given.source not in inputs and given.channel in inputs:
            caution = f"HomeAgent finds an input channel by the source, so give {given.channel}"
            caller.warn_once("source", f"{caution} as the source too")
        return inputs.get(given.source) or inputs.get(given.channel) or Offer("")

    @method("io.setToolBlocks")
    def set_tool_blocks(
        self, caller: PluginProcess, blocks: tuple[Json, ...] = (), call_id: int = 0
    ) -> None:
        if not blocks:
            raise CallError("io.setToolBlocks needs at least one block")
        caller.link.show(list(blocks), call_id)


async def _awaited(reply: asyncio.Future[str | None]) -> Json:
    if (text := await reply) is None:
        raise CallError("there is no reply, because no model is configured")
    return {"reply": text}

"""Inputs wait here for the agent, which takes one turn at a time."""

import asyncio
import itertools
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from hmapdev.base.errors import HmapError
from hmapdev.runtime.agent.conversation import Conversation, Input
from hmapdev.runtime.agent.toolbox import Toolbox
from hmapdev.runtime.agent.turn import Surroundings, Turn
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.process.registrations import Offer
from hmapdev.runtime.services.cautions import Cautions
from hmapdev.runtime.services.methods import method, serving
from hmapdev.runtime.tasks import Tasks
from homeagent.wire.frames import Json

MAX_WAITING_INPUTS = 10_000
MAX_WAITING_SIZE = 256 << 20

_INSTRUCTIONS = (
    "You are an assistant that acts through tools. Your own text is not delivered to anyone: "
    "to answer, call the output_send__ tool of the right channel."
)

# The level of an interrupt. Only the kernel itself may use L4.
_LEVELS = {"L1": 1, "L2": 2, "L3": 3, "L4": 3}

_Waiting = tuple[int, int, Input, asyncio.Future[str | None]]


class Agent:
    def __init__(self, world: Surroundings, toolbox: Toolbox) -> None:
        self.world = world
        # More for the system prompt, such as who the agent is.
        self.briefing: Callable[[Input], str] = lambda _: ""
        self._cautions = Cautions(world.supervisor.journal)
        self._conversation = Conversation(_INSTRUCTIONS, toolbox.everything)
        self._queue: asyncio.PriorityQueue[_Waiting] = asyncio.PriorityQueue()
        self._waiting_size = 0
        self._arrivals = itertools.count()
        self._tasks = Tasks()

    def start(self) -> None:
        """Begin taking turns. Until now, inputs have only queued."""
        if not self._tasks:
            self._tasks.start(self._work())

    async def stop(self) -> None:
        await self._tasks.cancel()

    async def idle(self) -> None:
        await self._queue.join()

    def submit(
        self, given: Input, *, interrupt: bool = False, priority: str = ""
    ) -> asyncio.Future[str | None]:
        """Interrupts go first, from L3 down to L1, then the oldest. The future gives the reply."""
        if self._queue.qsize() >= MAX_WAITING_INPUTS or self._waiting_size > MAX_WAITING_SIZE:
            raise CallError("too much input is already waiting for the agent")
        self._waiting_size += _size(given)
        reply: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        # A failure is in the journal, so nobody has to collect it.
        reply.add_done_callback(lambda done: done.cancelled() or done.exception())
        level = _LEVELS.get(priority.upper(), 1) if interrupt else 0
        self._queue.put_nowait((-level, next(self._arrivals), given, reply))
        details = vars(given) | {"interrupt": interrupt, "priority": priority}
        self.world.supervisor.journal.record("input", given.plugin, given.text, details)
        return reply

    async def _work(self) -> None:
        serving.set(None)
        journal = self.world.supervisor.journal
        while True:
            *_, given, reply = await self._queue.get()
            self._waiting_size -= _size(given)
            try:
                text = await self._take_turn(given)
                if text is not None:
                    journal.record("reply", "", text)
                if not reply.done():
                    reply.set_result(text)
            except Exception as error:
                expected = isinstance(error, HmapError)
                problem = str(error) if expected else "".join(traceback.format_exception(error))
                journal.record("error", "", f"the turn failed: {problem}")
                if not reply.done():
                    reply.set_exception(CallError(journal.redact(str(error))))
            self._queue.task_done()
            await asyncio.sleep(0)

    async def _take_turn(self, given: Input) -> str | None:
        slot = self.world.supervisor.slots.get(given.plugin)
        if slot and slot.starting:
            await slot.starting.may_be_heard.wait()
        parts = (_INSTRUCTIONS, self.briefing(given), given.origin)
        conversation = replace(self._conversation, instructions="\n".join(filter(None, parts)))
        return await Turn(self.world, conversation, given).run()

    @method(
        *("io.injectText", "io.injectInterrupt", "io.injectTextNoMem", "io.injectInputSync"),
        *("io.injectMedia", "io.injectInterruptMedia", "io.injectMediaSync"),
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
        if priority and not (is_interrupt and priority.upper() in _LEVELS):
            caution = f"the priority {priority} does nothing: L1 to L3 order interrupts"
            self._cautions.give(caller, "priority", caution)
        given = Input(text, source or caller.name, channel, list(blocks), plugin=caller.name)
        declared = self._input_channel(caller, given)
        given.no_memory = no_memory or "NoMem" in called or is_interrupt or declared.no_memory
        given.context_policy = context_policy or declared.context_policy
        given.cleaner = cleaner_name or declared.name
        reply = self.submit(given, interrupt=is_interrupt, priority=priority)
        if not is_awaited:
            return None
        # Its start may be waiting for this very reply.
        caller.may_be_heard.set()
        self.start()
        return _awaited(reply)

    def _input_channel(self, caller: PluginProcess, given: Input) -> Offer:
        inputs = caller.offers.inputs
        if given.source not in inputs and given.channel in inputs:
            caution = f"HomeAgent finds an input channel by the source, so give {given.channel}"
            self._cautions.give(caller, "source", f"{caution} as the source too")
        return inputs.get(given.source) or inputs.get(given.channel) or Offer("")

    @method("io.setToolBlocks")
    def set_tool_blocks(self, caller: PluginProcess, blocks: tuple[Json, ...] = ()) -> None:
        if not blocks:
            raise CallError("io.setToolBlocks needs at least one block")
        self.world.tool_blocks[caller.name] = list(blocks)


def _size(given: Input) -> int:
    return len(given.text) + len(str(given.blocks))


async def _awaited(reply: asyncio.Future[str | None]) -> Json:
    if (text := await reply) is None:
        raise CallError("there is no reply, because no model is configured")
    return {"reply": text}

"""Inputs wait here for the agent, which takes one turn at a time."""

import asyncio
import itertools
import traceback
from typing import Literal

from hmapdev.base.errors import HmapError
from hmapdev.runtime.agent.toolbox import Toolbox
from hmapdev.runtime.agent.turn import Conversation, Input, Surroundings, Turn
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method, serving
from hmapdev.runtime.tasks import Tasks
from homeagent.wire.frames import Json

MAX_WAITING_INPUTS = 10_000
MAX_WAITING_SIZE = 256 << 20

_INSTRUCTIONS = (
    "You are an assistant that acts through tools. Your own text is not delivered to anyone: "
    "to answer, call the output_send__ tool of the right channel."
)

_Waiting = tuple[bool, str, int, Input, asyncio.Future[str | None]]


class Agent:
    def __init__(self, world: Surroundings, toolbox: Toolbox) -> None:
        self.world = world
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
        """Interrupts go first, then L1 to L3, then the oldest. The future gives the reply."""
        if self._queue.qsize() >= MAX_WAITING_INPUTS or self._waiting_size > MAX_WAITING_SIZE:
            raise CallError("too much input is already waiting for the agent")
        self._waiting_size += _size(given)
        reply: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        # A failure is in the journal, so nobody has to collect it.
        reply.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._queue.put_nowait(
            (not interrupt, priority or "L2", next(self._arrivals), given, reply)
        )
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
                text = await Turn(self.world, self._conversation, given).run()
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
        priority: Literal["", "L1", "L2", "L3"] = "",
    ) -> object:
        given = Input(text, source or caller.name, channel, list(blocks), plugin=caller.name)
        declared = caller.offers.inputs.get(channel)
        given.no_memory = no_memory or "NoMem" in called or bool(declared and declared.no_memory)
        given.context_policy = context_policy or (declared.context_policy if declared else "")
        given.cleaner = cleaner_name or channel
        reply = self.submit(given, interrupt="Interrupt" in called, priority=priority)
        if not called.endswith("Sync"):
            return None
        self.start()
        return _awaited(reply)

    @method("io.setToolBlocks")
    def set_tool_blocks(self, caller: PluginProcess, blocks: tuple[Json, ...] = ()) -> None:
        self.world.tool_blocks[caller.name] = list(blocks)


def _size(given: Input) -> int:
    return len(given.text) + len(str(given.blocks))


async def _awaited(reply: asyncio.Future[str | None]) -> Json:
    if (text := await reply) is None:
        raise CallError("there is no reply, because no model is configured")
    return {"reply": text}

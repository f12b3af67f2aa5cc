"""Run a plugin's handlers for one stage of a turn."""

import asyncio
import copy
import logging
from contextlib import suppress
from typing import NamedTuple

from homeagent.errors import KernelError, PluginError
from homeagent.handlers import AsyncHandler, report
from homeagent.kernel import Kernel
from homeagent.wire import WireError, frames
from homeagent.wire import stage as layout
from homeagent.wire.frames import Json
from homeagent.wire.handshake import MAIN
from homeagent.wire.records import Block, ToolCall, ToolResult

# The kernel lets a tool run if its guard fails, or has not answered in 30 seconds.
_GUARD_STAGE = "before_toolcall"
GUARD_SECONDS = 28

log = logging.getLogger(__name__)


class StageContext:
    """The state of a turn. Assign to a field, or change it in place, to write it back."""

    __slots__ = (*layout.FIELDS, layout.EXTRA_FIELD, "no_memory")

    raw_message: str
    user_id: str
    group_id: str
    llm_text: str
    reasoning_content: str
    final_text: str
    # Setting it ends the turn early, denies a tool call or blocks a send.
    response: str | None
    phase: str
    no_memory: bool
    context_msgs: list[Json]
    tool_calls: list[ToolCall]
    tool_results: list[ToolResult]
    memory: list[Json]
    token_usage: dict[str, int]
    errors: list[str]
    # Keys that last from stage to stage, for all plugins. Released kernels lack them.
    extra: Json
    # These four cannot be changed.
    media_blocks: list[Block]
    media_type: str
    input_source: str
    output_channel: str

    def __init__(self, fields: Json) -> None:
        for name, value in _completed(fields).items():
            setattr(self, name, copy.deepcopy(value))


class StageHandler(NamedTuple):
    run: AsyncHandler
    own_tools: bool


_UNSET: Json = {
    **dict.fromkeys((*layout.TEXT_FIELDS, *layout.READ_ONLY_FIELDS), ""),
    **{name: [] for name in (*layout.JSON_FIELDS, "media_blocks")},
    "token_usage": {},
    layout.EXTRA_FIELD: {},
    "response": None,
    "no_memory": False,
}


def _completed(fields: Json) -> Json:
    """With all that the kernel leaves out, or writes as null, when it is empty."""
    full = _UNSET | {name: fields[name] for name in _UNSET if fields.get(name) is not None}
    full["tool_calls"] = [
        {"plugin": "", **call, "arguments": call.get("arguments") or {}}
        for call in full["tool_calls"]
    ]
    full["tool_results"] = [{"plugin": "", **result} for result in full["tool_results"]]
    return full


class StageRunner:
    def __init__(self, kernel: Kernel, plugin: str) -> None:
        self._kernel = kernel
        self._plugin = plugin
        # On either wire, hmapdev's runtime gives the segment main's layout, which has `extra`.
        wire = MAIN if kernel.extended else kernel.wire
        self._segment = layout.StageSegment(
            kernel.memory, kernel.layout.stage_offset, kernel.layout.stage_size, wire
        )
        self._warns_of_extra = kernel.extended
        self._turn = asyncio.Lock()

    async def run(self, stage: str, handlers: list[StageHandler]) -> Json:
        deadline = self._kernel.loop.time() + GUARD_SECONDS if stage == _GUARD_STAGE else None
        async with self._turn:
            try:
                await self._kernel.call("stage.lock")
                return await self._run_locked(stage, handlers, deadline)
            finally:
                # The kernel takes its lock back when it gives up on a stage.
                with suppress(KernelError):
                    await self._kernel.call("stage.unlock")

    async def _run_locked(
        self, stage: str, handlers: list[StageHandler], deadline: float | None
    ) -> Json:
        """A handler that fails loses its own changes, but not those of the others."""
        sequence, fields = self._segment.sequence, self._segment.read()
        changes: Json = {}
        failures = []
        for handler in handlers:
            if handler.own_tools and not layout.concerns_own_tool(stage, fields, self._plugin):
                continue
            context = StageContext(fields)
            if failure := await self._attempt(handler, context, deadline):
                failures.append(failure)
                continue
            try:
                changes |= self._changes(context, fields)
            except (WireError, TypeError, ValueError) as error:
                failures.append(str(error))
            fields |= changes
        if layout.EXTRA_FIELD in changes and self._warns_of_extra:
            self._warns_of_extra = False
            log.warning("in HomeAgent 1.2 and 1.3, a change to context.extra fails the handler")
        self._kernel.stop_if_cancelled()
        if self._segment.sequence != sequence:
            raise PluginError(f"the kernel went on before the {stage} handlers were done")
        try:
            self._segment.write(changes)
        except WireError as error:
            failures.append(str(error))
        if not failures:
            return {"dirty_fields": len(changes), "seq": self._segment.sequence}
        if stage == _GUARD_STAGE and "response" not in self._segment.read():
            self._deny()
        raise PluginError("; ".join(failures))

    async def _attempt(
        self, handler: StageHandler, context: StageContext, deadline: float | None
    ) -> str:
        """Why the handler failed, if it did."""

        async def run() -> str:
            try:
                await handler.run(context)
            except (Exception, SystemExit) as error:
                return report(error)
            return ""

        if deadline is None:
            return await run()
        # Not `wait_for`, which would go on waiting for a thread that cannot be cancelled.
        guard = self._kernel.loop.create_task(run())
        try:
            await asyncio.wait([guard], timeout=deadline - self._kernel.loop.time())
        finally:
            guard.cancel()
        if not guard.done() or guard.cancelled():
            return f"a guard gave no verdict, for which it has {GUARD_SECONDS} seconds"
        return guard.result()

    def _changes(self, context: StageContext, fields: Json) -> Json:
        changes = {}
        for name, before in _completed(fields).items():
            value = getattr(context, name)
            if value == before:
                continue
            if name in layout.READ_ONLY_FIELDS:
                raise ValueError(f"the stage field {name} is read-only")
            if name == layout.EXTRA_FIELD and name not in self._segment.fields:
                raise ValueError("this kernel has no extra stage keys; HomeAgent's main branch has")
            if name in layout.TEXT_FIELDS and value is None:
                raise ValueError(f"the stage field {name} cannot be unset")
            changes[name] = frames.loads(frames.dumps(value))
            layout.check_field(name, changes[name])
        return changes

    def _deny(self) -> None:
        """The reason stays out of the response, which the model may repeat to anyone."""
        try:
            self._segment.write({"response": f"Denied, because a guard of {self._plugin} failed."})
        except WireError:
            self._segment.write({"response": ""})  # This takes no room, and denies as well.

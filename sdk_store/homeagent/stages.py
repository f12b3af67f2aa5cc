"""Run a plugin's handlers for one stage of a turn."""

import asyncio
import copy
from typing import Any, NamedTuple

from homeagent.errors import PluginError
from homeagent.handlers import AsyncHandler, report
from homeagent.kernel import Kernel
from homeagent.wire import stage as layout
from homeagent.wire.frames import Json
from homeagent.wire.records import Block, ToolCall, ToolResult


class StageContext:
    """The state of a turn. Assign to a field, or change it in place, to write it back."""

    __slots__ = (*layout.FIELDS, "no_memory")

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
    token_usage: Json
    errors: list[str]
    # These four cannot be changed.
    media_blocks: list[Block]
    media_type: str
    input_source: str
    output_channel: str

    def __init__(self, fields: Json) -> None:
        for name in self.__slots__:
            setattr(self, name, copy.deepcopy(_value(fields, name)))


class StageHandler(NamedTuple):
    run: AsyncHandler
    own_tools: bool


_UNSET: Json = {
    **dict.fromkeys((*layout.TEXT_FIELDS, *layout.READ_ONLY_FIELDS), ""),
    **{name: [] for name in (*layout.JSON_FIELDS, "media_blocks")},
    "token_usage": {},
    "response": None,
    "no_memory": False,
}


def _value(fields: Json, name: str) -> Any:
    value = fields.get(name)
    return _UNSET[name] if value is None else value


def _changes(context: StageContext, fields: Json) -> Json:
    values = {name: getattr(context, name) for name in context.__slots__}
    changes = {name: value for name, value in values.items() if value != _value(fields, name)}
    for name, value in changes.items():
        if name in layout.READ_ONLY_FIELDS:
            raise AttributeError(f"the stage field {name} is read-only")
        if name == "response" and value is None:
            raise ValueError("a response cannot be unset")
        if name in layout.TEXT_FIELDS and not isinstance(value, str):
            raise TypeError(f"the stage field {name} takes text, not {type(value).__name__}")
    return changes


class StageRunner:
    def __init__(self, kernel: Kernel, plugin: str) -> None:
        self._kernel = kernel
        self._plugin = plugin
        self._segment = layout.StageSegment(
            kernel.memory, kernel.layout.stage_offset, kernel.layout.stage_size
        )
        self._turn = asyncio.Lock()

    async def run(self, stage: str, handlers: list[StageHandler]) -> Json:
        async with self._turn:
            await self._kernel.call("stage.lock")
            try:
                changes, failures = await self._apply(stage, handlers)
                self._segment.write(changes)
                sequence = self._segment.sequence
            finally:
                await self._kernel.call("stage.unlock")
        if failures:
            raise PluginError("; ".join(failures))
        return {"dirty_fields": len(changes), "seq": sequence}

    async def _apply(self, stage: str, handlers: list[StageHandler]) -> tuple[Json, list[str]]:
        """A handler that raises loses its own changes, but not those of the others."""
        fields = self._segment.read()
        changes: Json = {}
        failures = []
        for handler in handlers:
            if handler.own_tools and not layout.concerns_own_tool(stage, fields, self._plugin):
                continue
            context = StageContext(fields)
            try:
                await handler.run(context)
                changes |= _changes(context, fields)
            except Exception as error:
                failures.append(report(error))
            fields |= changes
        return changes, failures

"""Show a stage's fields to a Lua handler, and take back the changes that the kernel would."""

import logging
from collections.abc import Callable
from typing import Any

from homeagent.errors import PluginError
from homeagent.stages import StageContext
from homeagent.wire.frames import Json
from homeagent.wire.stage import READ_ONLY_FIELDS
from homeagent_lua.vm import Function

log = logging.getLogger(__name__)

_TEXTS = ("raw_message", "llm_text", "final_text", "user_id", "group_id", "response")
_SCALARS: dict[str, type] = {**dict.fromkeys(_TEXTS, str), "no_memory": bool}
# The keys of each list's records, with what stands for one that is left out.
_RECORDS: dict[str, Json] = {
    "tool_calls": {"id": "", "name": "", "plugin": "", "arguments": {}},
    "tool_results": {"call_id": "", "name": "", "plugin": "", "success": False, "result": None},
}


def stage_handler(function: Function) -> Callable[[StageContext], None]:
    def handle(context: StageContext) -> None:
        try:
            changes = function.edit(_fields(context), [*_SCALARS, *_RECORDS])
        except PluginError:
            if context.phase == "before_toolcall":
                log.warning("the kernel would let the tool run after this error; use pcall")
            raise
        for name, value in changes.items():
            if type(value) is _SCALARS.get(name):
                setattr(context, name, value)
            elif name in _RECORDS and (records := _records(value, _RECORDS[name])):
                setattr(context, name, records)

    return handle


def _fields(context: StageContext) -> Json:
    fields = {name: getattr(context, name) for name in context.__slots__}
    named = {name: fields.pop(name) for name in READ_ONLY_FIELDS}
    fields["extra"] = context.extra | {name: value for name, value in named.items() if value}
    return {name: value for name, value in fields.items() if value not in ([], {})}


def _records(value: Any, blank: Json) -> list[Json]:
    items = value if isinstance(value, list) else []
    return [
        {key: item.get(key, absent) for key, absent in blank.items()}
        for item in items
        if isinstance(item, dict)
    ]

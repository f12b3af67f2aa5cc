"""A Lua 5.1 machine, and the kernel's rules for values that go in and out of it."""

import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lupa.lua51 import LuaRuntime, lua_type

from homeagent.errors import PluginError
from homeagent.wire.frames import Json
from homeagent_lua import gopher

MAX_DEPTH = 200
# A table keyed by QQ numbers would become a list of billions of nulls.
MAX_HOLES = 1_000_000

_SETUP = b"""
-- The kernel has no Python, and does not search the plugin's folder.
python, package.loaded.python, package.path, package.cpath = nil, nil, "", ""
io.stdout:setvbuf("line")
local error, select, tostring, traceback, unpack, xpcall =
  error, select, tostring, debug.traceback, unpack, xpcall

local function describe(problem) return { tostring(problem), traceback("", 2) } end
local function guarded(fn, ...)
  local count, arguments = select("#", ...), { ... }
  local ok, result = xpcall(function() return fn(unpack(arguments, 1, count)) end, describe)
  return ok, result
end

local function finish(ok, ...)
  if not ok then error((...), 3) end
  return ...
end
local function exposed(call) return function(...) return finish(call(...)) end end

local function compiled(source, name) return assert(loadstring(source, name)) end
return guarded, exposed, compiled
"""


class Native(NamedTuple):
    """A Python function for Lua. It takes Lua's values, and returns a tuple of results."""

    call: Callable[..., tuple[Any, ...]]


class Function(NamedTuple):
    """A Lua function for Python, to be called from any thread but the event loop's."""

    machine: "Machine"
    raw: Any

    def run(self, *arguments: Any) -> Any:
        machine = self.machine
        with machine.lock:
            return to_python(machine.call(self.raw, *map(machine.to_lua, arguments)))

    def edit(self, fields: Json, watched: Sequence[str]) -> Json:
        """Pass `fields` as a table, and return those of `watched` that the function changed."""
        with self.machine.lock:
            table = self.machine.to_lua(fields)
            before = {name: to_python(table[name.encode()]) for name in watched}
            self.machine.call(self.raw, table)
            after = {name: to_python(table[name.encode()]) for name in watched}
        return {name: value for name, value in after.items() if value != before[name]}


class Machine:
    def __init__(self) -> None:
        # As in the kernel, one callback runs at a time.
        self.lock = threading.Lock()
        # Strings stay bytes, since Lua code may cut one in the middle of a character.
        self._lua = LuaRuntime(encoding=None, unpack_returned_tuples=True)
        self._guarded, self._exposed, self._compiled = self._lua.execute(_SETUP)
        gopher.imitate(self._lua)

    def set_global(self, name: str, value: Any) -> Any:
        self._lua.globals()[name.encode()] = converted = self.to_lua(value)
        return converted

    def run(self, source: bytes, name: str) -> Any:
        return self.call(self.call(self._compiled, source, f"@{name}".encode()))

    def call(self, function: Any, *arguments: Any) -> Any:
        """The first result. An error's traceback goes to stderr."""
        succeeded, result = self._guarded(function, *arguments)
        if succeeded:
            return result
        message, trace = (result[1], result[2]) if is_table(result) else (result, b"")
        print(to_python(message + trace.partition(b"\n\t(tail call)")[0]), file=sys.stderr)
        raise PluginError(to_python(message))

    def function_in(self, table: Any, name: str) -> Function | None:
        value = table[name.encode()] if is_table(table) else None
        return Function(self, value) if lua_type(value) == "function" else None

    def to_lua(self, value: Any) -> Any:
        if isinstance(value, str):
            return value.encode("utf-8", "replace")
        if isinstance(value, Native):
            return self._exposed(lambda *arguments: self._attempt(value, arguments))
        if isinstance(value, dict):
            return self._lua.table_from({self.to_lua(k): self.to_lua(v) for k, v in value.items()})
        if isinstance(value, list):
            return self._lua.table_from([self.to_lua(item) for item in value])
        return float(value) if type(value) is int else value

    def _attempt(self, native: Native, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """Lua must see a failure as its own kind of error, which `pcall` gives as text."""
        try:
            return True, *map(self.to_lua, native.call(*arguments))
        except Exception as error:
            return False, self.to_lua(str(error))


def is_table(value: Any) -> bool:
    return bool(lua_type(value) == "table")


def to_python(value: Any, empty: Callable[[], Any] = dict, depth: int = 0) -> Any:
    """A table with a positive whole key is a list, and any other an object. Functions are null."""
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if isinstance(value, bool | int | float):
        return value
    if not is_table(value):
        return None
    if depth >= MAX_DEPTH:
        raise PluginError(f"a table holds itself, or is nested over {MAX_DEPTH} deep")
    items = list(value.items())
    if numbered := {key: item for key, item in items if type(key) is int and key > 0}:
        length = max(numbered)
        if length - len(numbered) > MAX_HOLES:
            raise PluginError(f"a table with the key {length} becomes a list; use tostring(key)")
        return [to_python(numbered.get(key), empty, depth + 1) for key in range(1, length + 1)]
    named = {str(to_python(key)): to_python(item, empty, depth + 1) for key, item in items}
    return dict(sorted(named.items())) if named else empty()

"""Make the `sdk` table from Python functions, whose type hints say what Lua must pass."""

import inspect
import logging
from collections.abc import Callable
from itertools import zip_longest
from typing import Any, get_origin

from lupa.lua51 import lua_type

from homeagent.errors import KernelError, PluginError
from homeagent.plugin import Plugin
from homeagent.wire.frames import Json
from homeagent_lua import services, utilities
from homeagent_lua.declarations import Declarations, Definition
from homeagent_lua.gopher import number_text
from homeagent_lua.settings import SettingFunctions
from homeagent_lua.vm import Function, Machine, Native, is_table, to_python

log = logging.getLogger(__name__)


class Bridge:
    def __init__(self, plugin: Plugin, machine: Machine) -> None:
        self._plugin, self._machine = plugin, machine
        self._declarations = Declarations(plugin)
        self._settings = SettingFunctions(plugin)

    def open(self) -> None:
        """The script has loaded, so the kernel's services may now be used."""
        self._plugin.wait(self._declarations.open())

    def table(self) -> Json:
        early = self._declarations.early() | utilities.EARLY
        settings = self._settings
        paired = services.paired(self._plugin) | settings.paired() | self._declarations.paired()
        paired |= utilities.HTTP
        plain = services.plain(self._plugin) | settings.plain() | self._declarations.plain()
        table: Json = {}
        for path, function in (early | paired | plain).items():
            is_early = path in early or path in utilities.HTTP
            group, _, name = path.rpartition(".")
            native = self._expose(path, function, is_early=is_early, is_paired=path in paired)
            holder = table.setdefault(group, {}) if group else table
            holder[name] = native
        return table

    def _expose(
        self, path: str, function: Callable[..., Any], *, is_early: bool, is_paired: bool
    ) -> Native:
        """A paired function gives `(value, err)`; any other raises."""
        parameters = list(inspect.signature(function).parameters.values())

        def call(*given: Any) -> tuple[Any, ...]:
            if not is_early and not self._declarations.is_open:
                log.warning("sdk.%s does nothing before start()", path)
                return ()
            if path in utilities.HTTP and self._settings.is_unconfirmed:
                self._plugin.wait(self._settings.confirm())
            padded = zip_longest(parameters, given[: len(parameters)])
            arguments = [self._argument(path, *pair) for pair in padded]
            try:
                result = function(*arguments)
                if inspect.iscoroutine(result):
                    result = self._plugin.wait(result)
            except (KernelError, PluginError) as error:
                if is_paired:
                    return None, str(error)
                raise
            return (result, None) if is_paired else (result,)

        return Native(call)

    def _argument(self, path: str, parameter: inspect.Parameter, value: Any) -> Any:
        kind = get_origin(parameter.annotation) or parameter.annotation
        if value is None and parameter.default is not parameter.empty:
            return parameter.default
        if kind is utilities.LuaValue:
            return value
        if kind is Any:
            return to_python(value)
        if kind is bool:
            return value is not None and value is not False
        if (converted := self._convert(kind, value)) is None:
            wanted = {str: "a string", bytes: "a string", int: "a number", list: "a list"}
            expected = "a function" if kind is Function else wanted.get(kind, "a table")
            raise PluginError(f"sdk.{path}: {parameter.name} must be {expected}")
        return converted

    def _convert(self, kind: Any, value: Any) -> Any:
        """None if `value` is not of that kind. As in Lua itself, a number will do as a string."""
        is_number = type(value) in (int, float)
        if kind in (str, bytes):
            data = number_text(value) if is_number else value
            if not isinstance(data, bytes):
                return None
            return data if kind is bytes else to_python(data)
        if kind is int:
            return int(value) if is_number else None
        if kind is Function:
            return Function(self._machine, value) if lua_type(value) == "function" else None
        content = to_python(value) if is_table(value) else None
        if kind is list:
            return [] if content == {} else content if isinstance(content, list) else None
        if not isinstance(content, dict):
            return None
        if kind is Definition:
            return Definition(content, self._machine.function_in(value, "cleaner"))
        return content

"""Settings that are declared once, with a type and a default."""

import contextlib
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from homeagent.errors import KernelError, PluginError
from homeagent.wire import frames

if TYPE_CHECKING:
    from homeagent.plugin import Plugin

Value = TypeVar("Value", str, int, float, bool, list[str])


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else frames.dumps(value).decode()


def _number(value: Any) -> float:
    if not math.isfinite(number := float(_text(value))):
        raise ValueError(value)
    return number


def _integer(value: Any) -> int:
    return int(re.sub(r"\.0*$", "", _text(value).strip()))


def _flag(value: Any) -> bool:
    words = ("false", "0", "no", "off", "true", "1", "yes", "on")
    return words.index(_text(value).strip().lower()) >= len(words) // 2


def _items(value: Any) -> list[str]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = frames.loads(value.encode())
    items = value if isinstance(value, list) else re.split(r"[,，\n]", _text(value))
    return [text for item in items if (text := _text(item).strip())]


# For each type: its name in a definition, its name in an error, and how to read it.
_TYPES: dict[type, tuple[str, str, Any]] = {
    str: ("string", "text", _text),
    int: ("int", "a whole number", _integer),
    float: ("float", "a number", _number),
    bool: ("bool", "true or false", _flag),
    list: ("string", "a comma-separated list", _items),
}


class Setting(Generic[Value]):
    """Made by `Plugin.setting`."""

    def __init__(self, plugin: "Plugin", key: str, default: Value, details: frames.Json) -> None:
        if type(default) not in _TYPES:
            raise TypeError(f"setting {key}: the default must be a str, int, float, bool or list")
        self.key = key
        self.default: Value = default
        self._plugin = plugin
        self._details = {name: value for name, value in details.items() if value is not None}

    def definition(self) -> frames.Json:
        default: Any = self.default
        return self._details | {
            "key": self._long_key,
            "type": _TYPES[type(default)][0],
            "default": ",".join(default) if isinstance(default, list) else default,
        }

    async def get(self) -> Value:
        """The value in the plugin's table, else in the core table, else the default."""
        stored = await self._plugin.settings.get(self.key)
        if self._is_unset(stored):
            # The manifest's `capabilities` may close the core table to this plugin.
            with contextlib.suppress(KernelError):
                stored = await self._plugin.settings.get_core(self._long_key)
        return self._convert(self.default if self._is_unset(stored) else stored)

    async def set(self, value: Value) -> None:
        await self._plugin.settings.set(self.key, self._convert(value))

    @property
    def _long_key(self) -> str:
        return f"plugin.{self._plugin.name}.{self.key}"

    def _is_unset(self, stored: Any) -> bool:
        return stored is None or (stored == "" and isinstance(self.default, int | float))

    def _convert(self, stored: Any) -> Value:
        _, expected, read = _TYPES[type(self.default)]
        try:
            value: Value = read(stored)
        except ValueError:
            raise self._invalid(expected, stored) from None
        options: Sequence[str] = self._details.get("options", ())
        if options and _text(value) not in options:
            raise self._invalid(f"one of {', '.join(options)}", stored)
        if "min" in self._details and value < self._details["min"]:
            raise self._invalid(f"at least {self._details['min']}", stored)
        if "max" in self._details and value > self._details["max"]:
            raise self._invalid(f"at most {self._details['max']}", stored)
        if self._details.get("required") and value in ("", []):
            raise PluginError(f"the setting {self.key} is required")
        return value

    def _invalid(self, expected: str, stored: Any) -> PluginError:
        found = "" if self._details.get("secret") else f", not {stored!r}"
        return PluginError(f"the setting {self.key} must be {expected}{found}")

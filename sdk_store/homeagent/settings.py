"""The kernel's tables of settings, and settings that are declared with a type and a default."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

from homeagent.clients import Client, KernelCall
from homeagent.errors import KernelError, PluginError
from homeagent.wire.frames import Json
from homeagent.wire.settings import KINDS, NULL, from_text, to_text

Value = TypeVar("Value", str, int, float, bool, list[str], dict[str, Any])

# The WebUI's control for each kind that has one of its own.
_CONTROLS = {"int": "int", "bool": "bool", "object": "text"}


def lacks_table(error: KernelError) -> bool:
    """A plugin has no table until it has defined a setting."""
    return "no such table" in str(error)


class SettingTables(Client):
    """Raw access: every value is text, and None if missing. Prefer `Plugin.setting`."""

    def __init__(self, call: KernelCall, register: Callable[[], Awaitable[None]]) -> None:
        super().__init__(call)
        self._register = register

    async def get(self, key: str) -> str | None:
        await self._register()
        return await self._value("settings.get", key=key)

    async def set(self, key: str, value: Any) -> None:
        await self._register()
        try:
            await self._call("settings.set", key=key, value=to_text(value))
        except KernelError as error:
            if not lacks_table(error):
                raise
            definition = {"key": key, "type": "string", "default": "", "display_name": key}
            await self._call("settings.registerDef", **{"def": definition})
            await self._call("settings.set", key=key, value=to_text(value))

    async def keys(self, prefix: str = "") -> list[str]:
        await self._register()
        return await self._keys("settings.list", prefix=prefix)

    async def all(self) -> dict[str, str]:
        return {key: await self.get(key) or "" for key in await self.keys()}

    async def get_core(self, key: str) -> str | None:
        return await self._value("settings.getCore", key=key)

    async def set_core(self, key: str, value: Any) -> None:
        await self._call("settings.setCore", key=key, value=to_text(value))

    async def core_keys(self, prefix: str = "") -> list[str]:
        return await self._keys("settings.listCore", prefix=prefix)

    async def get_plugin(self, plugin: str, key: str) -> str | None:
        return await self._value("settings.getPlugin", plugin=plugin, key=key)

    async def set_plugin(self, plugin: str, key: str, value: Any) -> None:
        await self._call("settings.setPlugin", plugin=plugin, key=key, value=to_text(value))

    async def plugin_keys(self, plugin: str, prefix: str = "") -> list[str]:
        return await self._keys("settings.listPlugin", plugin=plugin, prefix=prefix)

    async def definitions(self, prefix: str = "") -> list[Json]:
        return await self._list("settings.defs", "defs", prefix=prefix)

    async def plugins(self) -> list[str]:
        return await self._list("settings.plugins", "plugins")

    async def dump(self) -> Json:
        return await self._call("settings.dump")

    async def _value(self, method: str, **params: str) -> str | None:
        try:
            value = (await self._call(method, **params)).get("value")
        except KernelError as error:
            if lacks_table(error) or str(error).endswith("not found"):
                return None
            raise
        return None if value in (None, NULL) else to_text(value)

    async def _keys(self, method: str, **params: str) -> list[str]:
        try:
            return await self._list(method, "keys", **params)
        except KernelError as error:
            if lacks_table(error):
                return []
            raise


class Setting(Generic[Value]):
    """Made by `Plugin.setting`."""

    def __init__(self, tables: SettingTables, key: str, default: Value, details: Json) -> None:
        if type(default) not in KINDS:
            raise TypeError(
                f"setting {key}: the default must be a str, int, float, bool, list or dict"
            )
        self.key = key
        self.default: Value = default
        self._kind = KINDS[type(default)]
        self._tables = tables
        self._details = {name: value for name, value in details.items() if value is not None}
        self._options: Sequence[str] = [to_text(each) for each in details.get("options") or ()]

    def definition(self) -> Json:
        definition = self._details | {
            "key": self.key,
            "type": self._control(),
            "x_type": self._kind,
            "default": to_text(self.default),
        }
        if self._options:
            definition["options"] = self._options
        return definition

    async def get(self) -> Value:
        """The stored value, or else the default."""
        return self.parse(await self._tables.get(self.key))

    async def set(self, value: Value) -> None:
        await self._tables.set(self.key, self.parse(to_text(value)))

    def parse(self, text: str | None) -> Value:
        """The value that a stored text stands for. Raises PluginError if it does not fit."""
        # An emptied field of the WebUI is a value only for text and lists.
        if text is None or (not text.strip() and self._kind not in ("string", "list")):
            text = to_text(self.default)
        try:
            value: Value = from_text(text, self._kind)
        except ValueError as expected:
            raise self._invalid(str(expected), text) from None
        self._check(value, text)
        return value

    def _control(self) -> str:
        # The released kernels drop `secret`, and hide only what has this type.
        if self._details.get("secret"):
            return "password"
        if self._options and self._kind != "list":
            return "select"
        return _CONTROLS.get(self._kind, "string")

    def _check(self, value: Any, text: str) -> None:
        chosen = value if isinstance(value, list) else [to_text(value)]
        if self._options and not all(each in self._options for each in chosen):
            raise self._invalid(f"one of {', '.join(self._options)}", text)
        if "min" in self._details and value < self._details["min"]:
            raise self._invalid(f"at least {self._details['min']}", value)
        if "max" in self._details and value > self._details["max"]:
            raise self._invalid(f"at most {self._details['max']}", value)
        if self._details.get("required") and value in ("", [], {}):
            raise PluginError(f"the setting {self.key} is required")

    def _invalid(self, expected: str, stored: Any) -> PluginError:
        found = "" if self._details.get("secret") else f", not {stored!r}"
        return PluginError(f"the setting {self.key} must be {expected}{found}")

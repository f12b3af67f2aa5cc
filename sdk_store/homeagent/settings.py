"""The kernel's tables of settings, and settings that are declared with a type and a default."""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from homeagent.clients import Client, KernelCall
from homeagent.errors import KernelError, PluginError
from homeagent.wire.frames import Json
from homeagent.wire.settings.definition import Definition
from homeagent.wire.settings.resolver import REQUIRED, STORED, resolve
from homeagent.wire.settings.text import KINDS, NULL, to_json, to_text

Value = TypeVar("Value", str, int, float, bool, list[str], dict[str, Any])

# The WebUI's control for each kind that has one of its own.
_CONTROLS = {"int": "int", "bool": "bool", "object": "text", "json": "text"}


def registration(definition: Definition) -> Json:
    """A definition as the kernel takes it: in text, and with a control for its WebUI."""
    key, kind, default = definition.key, definition.kind, as_row(definition, definition.default)
    is_secret = resolve({}, {key: definition}).settings[key].is_secret
    is_multiline = definition.x_multiline or "\n" in default
    if is_secret:
        control = "password"  # The released kernels drop `secret`, and hide only this type.
    elif definition.options and kind != "list":
        control = "select"
    else:
        control = "text" if is_multiline else _CONTROLS.get(kind, "string")
    options = [to_text(option) for option in definition.options] or None
    record = vars(definition) | {"default": default, "type": control, "options": options}
    record |= {"display_name": definition.display_name or key, "secret": is_secret}
    record["x_multiline"] = is_multiline
    return {name: value for name, value in record.items() if value is not None}


def as_row(definition: Definition, value: Any) -> str:
    return to_json(value) if definition.kind == "json" and value is not None else to_text(value)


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
        kind = KINDS[type(default)]
        items = "string" if kind == "list" else ""
        self.definition = Definition(key, default, x_type=kind, x_items=items, **details)
        self._tables = tables

    async def get(self) -> Value:
        """The stored value, or else the default."""
        return self.parse(await self._tables.get(self.key))

    async def set(self, value: Value) -> None:
        await self._tables.set(self.key, self.parse(to_text(value)))

    def parse(self, text: str | None) -> Value:
        """The value that a stored text stands for. Raises PluginError if it does not fit."""
        layers, key = {STORED: {self.key: text}}, self.key
        setting = resolve(layers, {key: self.definition}, keys=[key]).settings[key]
        if setting.problem:
            is_told = setting.problem != REQUIRED and not setting.is_secret
            found = f", not {setting.value}" if is_told else ""
            raise PluginError(f"the setting {key} {setting.problem}{found}")
        value: Value = setting.value
        return value

"""The `sdk` functions for settings.

The kernel runs Lua itself, with nothing in between, so these pass values and errors on as they
are. The Python SDK's own functions would hide what an author will meet there.
"""

import logging
from typing import Any

from homeagent.errors import KernelError
from homeagent.plugin import Plugin
from homeagent.settings import lacks_table
from homeagent.wire.frames import Json
from homeagent_lua.declarations import Functions

log = logging.getLogger(__name__)


class SettingFunctions:
    def __init__(self, plugin: Plugin) -> None:
        # Whether a required setting has been declared, which may have no value.
        self.is_unconfirmed = False
        self._tables = plugin.settings
        self._call = plugin.kernel.call

    def plain(self) -> Functions:
        return {"get_setting": self._get, "set_setting": self._set}

    def paired(self) -> Functions:
        return {
            "settings.get_core": self._get_core,
            "settings.set_core": self._set_core,
            "settings.list_core": self._tables.core_keys,
            "settings.get_plugin": self._get_plugin,
            "settings.set_plugin": self._set_plugin,
            "settings.list_plugin": self._list_plugin,
            "settings.list": self._list,
            "settings.defs": self._tables.definitions,
            "settings.dump": self._tables.dump,
            "settings.plugins": self._tables.plugins,
            "settings.register_def": self._define,
        }

    async def confirm(self) -> None:
        """At any such request, the runtime ends a plugin that lacks a required setting."""
        await self._tables.plugins()
        self.is_unconfirmed = False

    async def _get(self, key: str) -> Any:
        try:
            return (await self._call("settings.get", key=key)).get("value")
        except KernelError:
            return None

    async def _set(self, key: str, value: Any) -> None:
        try:
            await self._call("settings.set", key=key, value=value)
        except KernelError as error:
            if not lacks_table(error):
                raise
            log.warning("the kernel would lose the setting %s; call register_def first", key)
            await self._define({"key": key, "type": "string"})
            await self._call("settings.set", key=key, value=value)

    async def _list(self, prefix: str = "") -> list[str]:
        return (await self._call("settings.list", prefix=prefix)).get("keys") or []

    async def _get_core(self, key: str) -> Any:
        return (await self._call("settings.getCore", key=key)).get("value")

    async def _set_core(self, key: str, value: Any) -> None:
        await self._call("settings.setCore", key=key, value=value)

    async def _get_plugin(self, plugin: str, key: str) -> Any:
        return (await self._call("settings.getPlugin", plugin=plugin, key=key)).get("value")

    async def _set_plugin(self, plugin: str, key: str, value: Any) -> None:
        await self._call("settings.setPlugin", plugin=plugin, key=key, value=value)

    async def _list_plugin(self, plugin: str, prefix: str = "") -> list[str]:
        listed = await self._call("settings.listPlugin", plugin=plugin, prefix=prefix)
        return listed.get("keys") or []

    async def _define(self, definition: Json) -> None:
        if definition.get("secret") and definition.get("type") != "password":
            key = definition.get("key")
            log.warning('released kernels show the secret %s unless its type is "password"', key)
        self.is_unconfirmed |= bool(definition.get("required"))
        options = [str(option) for option in definition.get("options") or ()]
        await self._call("settings.registerDef", **{"def": definition | {"options": options}})

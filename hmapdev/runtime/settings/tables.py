"""Settings as the kernel shows them to plugins: a table of text for each, and one for the core."""

import asyncio
from pathlib import Path
from typing import Any

from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.database import Database
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.settings.store import CORE, Settings
from homeagent.wire.frames import Json
from homeagent.wire.settings.definition import Definition
from homeagent.wire.settings.resolver import STORED
from homeagent.wire.settings.text import go_number, to_text

_DATA_DIR = "core.daemon.data_dir"
_KEPT_OF_A_DEFINITION = ("key", "type", "display_name", "description", "category", "options")


class SettingTables:
    def __init__(self, settings: Settings, database: Database, data: Path) -> None:
        """`data` holds each plugin's data folder."""
        self._settings = settings
        self._database = database
        self._data = data
        self._in_order = asyncio.Lock()

    @method("settings.registerDef")
    def define(self, caller: PluginProcess, definition: Json) -> None:
        given = {key: value for key, value in definition.items() if value is not None}
        parsed = codec.checked(given, Definition, "def")
        parsed.key = self._short_key(caller, caller.name, parsed.key)
        # Go writes 0 for a bound that was not given.
        if parsed.max == 0 and parsed.min is not None and parsed.min >= 0:
            parsed.min, parsed.max = parsed.min or None, None
        if not caller.offers.has_settings:
            caller.offers.has_settings = True
            self._settings.forget_definitions(caller.name)
        self._settings.define(caller.name, parsed)

    @method("settings.defs")
    def definitions(self, caller: PluginProcess, prefix: str = "") -> Json:
        own = self._settings.definitions(caller.name) if caller.offers.has_settings else {}
        return {"defs": [_as_listed(own[key]) for key in sorted(own) if key.startswith(prefix)]}

    @method("settings.get", "settings.getSecret", "settings.getCore", "settings.getPlugin")
    def get(self, caller: PluginProcess, called: str, key: str, plugin: str = "") -> Json:
        table, key = self._locate(caller, called, plugin, key)
        self._require_known(caller, table)
        setting = self._settings.get(table, key)
        value = self._core().get(key) if table == CORE else setting.given
        definition = self._settings.definitions(table).get(key)
        if table not in (CORE, caller.name) and setting.is_secret:
            raise CallError(f"the setting {key} of {table} is secret")
        if value is None:
            self._require_table(caller, table)
            if not definition:
                raise CallError(f'config key "{key}" not found')
            return {"value": _default_text(definition)}
        if not self._has_table(caller, table):
            text = f"in HomeAgent, reading {key} fails until {table} has defined a setting"
            caller.warn_once("table", text)
        return {"value": _as_text(definition, value)}

    @method("settings.set", "settings.setSecret", "settings.setCore", "settings.setPlugin")
    async def set(
        self, caller: PluginProcess, called: str, key: str, value: Any = None, plugin: str = ""
    ) -> None:
        async with self._in_order:
            await self._database.caught_up()
        table, key = self._locate(caller, called, plugin, key)
        self._require_known(caller, table)
        if (table, key) == (CORE, _DATA_DIR):
            raise CallError(f"{_DATA_DIR} cannot be changed")
        if table not in (CORE, caller.name) and self._has_secrets(table):
            # Changing an address would be enough to have the secret sent there.
            raise CallError(f"{table} has secret settings, so no other plugin may change any")
        self._require_table(caller, table)
        secret = [key] if called == "settings.setSecret" else []
        self._settings.update(table, {key: go_text(value)}, secret=secret)

    @method("settings.list", "settings.listCore", "settings.listPlugin")
    def keys(self, caller: PluginProcess, called: str, prefix: str = "", plugin: str = "") -> Json:
        table, prefix = self._locate(caller, called, plugin, prefix)
        if table == CORE:
            keys = set(self._core())
        else:
            keys = {key for layer in self._settings.layers(table).values() for key in layer}
        self._require_table(caller, table)
        keys.update(self._settings.definitions(table))
        return {"keys": sorted(key for key in keys if key.startswith(prefix))}

    @method("settings.dataDir")
    def data_dir(self, caller: PluginProcess) -> Json:
        folder = self._data / caller.name
        folder.mkdir(mode=0o700, exist_ok=True)
        return {"dir": str(folder)}

    @method("settings.plugins")
    def plugins(self) -> Json:
        return {"plugins": ["core", *self._settings.defining_plugins()]}

    @method("settings.dump")
    def dump(self) -> Json:
        return {key: codec.as_text(value) for key, value in self._core().items()}

    def _core(self) -> Json:
        return self._settings.layers(CORE)[STORED] | {_DATA_DIR: str(self._data)}

    def _locate(self, caller: PluginProcess, called: str, plugin: str, key: str) -> tuple[str, str]:
        """The table that a call means, and the key within it."""
        if called.endswith("Core"):
            match key.split(".", 2):
                case ["plugin", table, _] if table:
                    return table, self._short_key(caller, table, key)
            return CORE, "core." + key.removeprefix("core.")
        if called.endswith("Plugin") and not plugin:
            raise CallError(f"{called} needs a plugin")
        table = plugin if called.endswith("Plugin") else caller.name
        return table, self._short_key(caller, table, key)

    def _short_key(self, caller: PluginProcess, table: str, key: str) -> str:
        short = key.removeprefix(f"plugin.{table}.")
        if short != key:
            text = f"the setting {key} has a long key, which works here but not in HomeAgent"
            caller.warn_once("long key", f"{text}. Call it {short}.")
        return short

    def _has_table(self, caller: PluginProcess, table: str) -> bool:
        if table == CORE or (table == caller.name and caller.offers.has_settings):
            return True
        # What an earlier version of the caller defined would not be there on a first install.
        is_defined = table != caller.name and self._settings.definitions(table)
        return bool(is_defined or self._settings.layers(table)[STORED])

    def _require_table(self, caller: PluginProcess, table: str) -> None:
        if not self._has_table(caller, table):
            raise CallError(f"no such table: config_{table} (defining a setting makes it)")

    def _require_known(self, caller: PluginProcess, table: str) -> None:
        if table != caller.name and self._settings.is_unknown(table):
            raise CallError(f"no such table: config_{table} (that plugin has not started yet)")

    def _has_secrets(self, plugin: str) -> bool:
        return any(setting.is_secret for setting in self._settings.resolve(plugin).values())


def go_text(value: Any) -> str:
    """What the kernel stores for a JSON value: the text that Go prints for it."""
    match value:
        case None:
            return "<nil>"
        case bool():
            return str(value).lower()
        case int() | float():
            return go_number(value)
        case list():
            return "[" + " ".join(map(go_text, value)) + "]"
        case dict():
            return "map[" + " ".join(f"{key}:{go_text(value[key])}" for key in sorted(value)) + "]"
    return str(value)


def _as_text(definition: Definition | None, value: Any) -> str:
    """A setting that is declared as text holds a list with commas between its items."""
    is_flat = isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)
    if definition and definition.is_text and is_flat:
        return to_text([to_text(item) for item in value])
    return to_text(value) if definition and not isinstance(value, list) else codec.as_text(value)


def _default_text(definition: Definition) -> str:
    return "" if definition.default is None else go_text(definition.default)


def _as_listed(definition: Definition) -> Json:
    listed = {key: getattr(definition, key) for key in _KEPT_OF_A_DEFINITION}
    return listed | {"default": _default_text(definition), "secret": definition.secret}

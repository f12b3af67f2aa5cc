"""Settings as the kernel shows them to plugins: a table of text for each, and one for the core."""

from pathlib import Path
from typing import Any

import msgspec

from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.cautions import Cautions
from hmapdev.runtime.services.definitions import Definition, go_text
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.services.settings import CORE, Settings
from homeagent.wire.frames import Json

_DATA_DIR = "core.daemon.data_dir"
_KEPT_OF_A_DEFINITION = ("key", "type", "display_name", "description", "category", "options")


class SettingTables:
    def __init__(self, settings: Settings, data: Path, journal: Journal) -> None:
        """`data` holds each plugin's data folder."""
        self._settings = settings
        self._data = data
        self._cautions = Cautions(journal)

    @method("settings.registerDef")
    def define(self, caller: PluginProcess, definition: Json) -> None:
        given = {key: value for key, value in definition.items() if value is not None}
        parsed = codec.checked(given, Definition, "def")
        parsed.key = self._short_key(caller, caller.name, parsed.key)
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
        value = self._core().get(key) if table == CORE else self._settings.lookup(table, key)
        definition = self._settings.definitions(table).get(key)
        if table not in (CORE, caller.name) and self._settings.holds_secret(table, key, value):
            raise CallError(f"the setting {key} of {table} is secret")
        if value is None:
            self._require_table(caller, table)
            if not definition:
                raise CallError(f'config key "{key}" not found')
            return {"value": _default_text(definition)}
        if not self._has_table(caller, table):
            text = f"in HomeAgent, reading {key} fails until {table} has defined a setting"
            self._cautions.give(caller, "table", text)
        return {"value": definition.as_text(value) if definition else codec.as_text(value)}

    @method("settings.set", "settings.setSecret", "settings.setCore", "settings.setPlugin")
    def set(
        self, caller: PluginProcess, called: str, key: str, value: Any = None, plugin: str = ""
    ) -> None:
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
        return self._settings.stored(CORE) | {_DATA_DIR: str(self._data)}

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
            self._cautions.give(caller, "long key", f"{text}. Call it {short}.")
        return short

    def _has_table(self, caller: PluginProcess, table: str) -> bool:
        if table == CORE or (table == caller.name and caller.offers.has_settings):
            return True
        # What an earlier version of the caller defined would not be there on a first install.
        is_defined = table != caller.name and self._settings.definitions(table)
        return bool(is_defined or self._settings.layers(table)["stored"])

    def _require_table(self, caller: PluginProcess, table: str) -> None:
        if not self._has_table(caller, table):
            raise CallError(f"no such table: config_{table} (defining a setting makes it)")

    def _require_known(self, caller: PluginProcess, table: str) -> None:
        if table != caller.name and self._settings.is_unknown(table):
            raise CallError(f"no such table: config_{table} (that plugin has not started yet)")

    def _has_secrets(self, plugin: str) -> bool:
        return any(self._settings.is_secret(plugin, key) for key in self._settings.shown(plugin))


def _default_text(definition: Definition) -> str:
    return "" if definition.default is None else go_text(definition.default)


def _as_listed(definition: Definition) -> Json:
    fields = msgspec.structs.asdict(definition)
    listed = {key: fields[key] for key in _KEPT_OF_A_DEFINITION}
    return listed | {"default": _default_text(definition), "secret": definition.secret}

"""The two settings tables: each plugin's own, and the core's."""

from collections.abc import Callable
from typing import Any

from hmapdev.runtime import codec
from hmapdev.runtime.config import namespace
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.home import Home
from hmapdev.runtime.journal import HIDDEN, Journal
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.database import Database
from hmapdev.runtime.services.methods import method
from homeagent.wire.frames import Json

CORE = ""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS settings (
    plugin TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (plugin, key)
) WITHOUT ROWID
"""


class Settings:
    """A plugin's value is the first of: this run's override, its table, secrets, config."""

    def __init__(self, home: Home, database: Database, journal: Journal) -> None:
        self.overrides: dict[str, Json] = {}
        self.watchers: list[Callable[[], None]] = []
        self._home = home
        self._database = database
        self._journal = journal
        self._definitions: dict[str, Json] = {}
        database.ensure(_SCHEMA)
        self.reread()

    def reread(self) -> None:
        """Take up both JSON files or, if either is broken, neither."""
        self.config, self.secrets = self._home.config(), self._home.secrets()
        self._journal.hide(self.secrets.values())
        self._changed()

    def stored(self, plugin: str) -> Json:
        """What was set by a command or by the plugin, as opposed to in a file."""
        rows = self._database.run("SELECT key, value FROM settings WHERE plugin = ?", plugin)
        return {key: codec.loads(value) for key, value in rows} | self.overrides.get(plugin, {})

    def lookup(self, plugin: str, key: str) -> Any:
        if key in self.overrides.get(plugin, ()):
            return self.overrides[plugin][key]
        query = "SELECT value FROM settings WHERE plugin = ? AND key = ?"
        stored = self._database.value(query, plugin, key)
        return self._in_files(plugin).get(key) if stored is None else codec.loads(stored)

    def store(self, plugin: str, key: str, value: Any) -> None:
        text = codec.dumps(value).decode()
        self._database.run("REPLACE INTO settings VALUES (?, ?, ?)", plugin, key, text)
        self.overrides.get(plugin, {}).pop(key, None)
        self._hide_if_secret(_long_key(plugin, key), value)
        self._changed()

    def erase(self, plugin: str) -> None:
        prefix = _long_key(plugin, "")
        self._database.run(
            "DELETE FROM settings WHERE plugin = ? OR (plugin = ? AND instr(key, ?) = 1)",
            *(plugin, CORE, prefix),
        )

    def shown(self, plugin: str) -> Json:
        """A plugin's settings, declared or not, fit to be printed."""
        prefix = _long_key(plugin, "")
        declared = {
            key.removeprefix(prefix): definition.get("default")
            for key, definition in self._definitions.items()
            if key.startswith(prefix)
        }
        values = declared | self._in_files(plugin) | self.stored(plugin)
        secret = namespace(self.secrets.plugins, plugin)
        return {
            key: HIDDEN if value and (key in secret or self._is_secret(prefix + key)) else value
            for key, value in sorted(values.items())
        }

    def _in_files(self, plugin: str) -> Json:
        return namespace(self.config.plugins, plugin) | namespace(self.secrets.plugins, plugin)

    def _keys(self, plugin: str, prefix: str) -> Json:
        keys = self._in_files(plugin) | self.stored(plugin)
        return {"keys": sorted(key for key in keys if key.startswith(prefix))}

    def _is_secret(self, long_key: str) -> bool:
        return bool(self._definitions.get(long_key, {}).get("secret"))

    def _hide_if_secret(self, long_key: str, *values: Any) -> None:
        if self._is_secret(long_key):
            self._journal.hide(codec.as_text(value) for value in values if value)

    def _changed(self) -> None:
        for watcher in self.watchers:
            watcher()

    @method("settings.get", "settings.getCore", "settings.getPlugin")
    def get(self, caller: PluginProcess, called: str, key: str, plugin: str = "") -> Json:
        return {"value": self.lookup(_table(caller, called, plugin), key)}

    @method("settings.set", "settings.setCore", "settings.setPlugin")
    def set(
        self, caller: PluginProcess, called: str, key: str, value: Any = None, plugin: str = ""
    ) -> None:
        self.store(_table(caller, called, plugin), key, value)

    @method("settings.list", "settings.listCore", "settings.listPlugin")
    def keys(self, caller: PluginProcess, called: str, prefix: str = "", plugin: str = "") -> Json:
        return self._keys(_table(caller, called, plugin), prefix)

    @method("settings.registerDef")
    def define(self, caller: PluginProcess, definition: Json) -> None:
        prefix = _long_key(caller.name, "")
        key = codec.checked(definition.get("key"), str, "def.key").removeprefix(prefix)
        self._definitions[prefix + key] = definition | {"key": prefix + key}
        if definition.get("secret"):
            values = self.lookup(caller.name, key), self.lookup(CORE, prefix + key)
            self._hide_if_secret(prefix + key, definition.get("default"), *values)

    @method("settings.defs")
    def definitions(self, prefix: str = "") -> Json:
        return {"defs": [d for key, d in self._definitions.items() if key.startswith(prefix)]}

    @method("settings.dataDir")
    def data_dir(self, caller: PluginProcess) -> Json:
        folder = self._home.data / caller.name
        folder.mkdir(exist_ok=True)
        return {"dir": str(folder)}

    @method("settings.plugins")
    def plugins(self) -> Json:
        query = "SELECT DISTINCT plugin FROM settings WHERE plugin != ? ORDER BY 1"
        return {"plugins": self._database.column(query, CORE)}

    @method("settings.dump")
    def dump(self) -> Json:
        rows = self._database.run("SELECT plugin, key, value FROM settings ORDER BY 1, 2")
        return {_long_key(plugin, key): codec.loads(value) for plugin, key, value in rows}


def _long_key(plugin: str, key: str) -> str:
    return f"plugin.{plugin}.{key}" if plugin else key


def _table(caller: PluginProcess, called: str, plugin: str) -> str:
    if not called.endswith("Plugin"):
        return CORE if called.endswith("Core") else caller.name
    if not plugin:
        raise CallError(f"{called} needs a plugin")
    return plugin

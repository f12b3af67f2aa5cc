"""The home's configuration, and each plugin's settings from all the places that give them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from hmapdev.runtime import codec
from hmapdev.runtime.config import namespace
from hmapdev.runtime.home import Home
from hmapdev.runtime.journal import HIDDEN, Journal
from hmapdev.runtime.services.database import Database
from hmapdev.runtime.services.definitions import Definition
from homeagent.wire.frames import Json

# The name under which the kernel's own settings are stored.
CORE = ""

_TABLES = ("settings", "setting_definitions", "secret_settings")
_SCHEMA = "".join(
    f"CREATE TABLE IF NOT EXISTS {table} "
    "(plugin TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (plugin, key)) WITHOUT ROWID;"
    for table in _TABLES
)
# 0.1.0 kept core keys as they were given, with `plugin.NAME.KEY` as a second place for a setting.
_MIGRATION = """
UPDATE OR IGNORE settings
SET plugin = substr(key, 8, instr(substr(key, 8), '.') - 1),
    key = substr(key, 8 + instr(substr(key, 8), '.'))
WHERE plugin = '' AND key GLOB 'plugin.?*.?*';
DELETE FROM settings WHERE plugin = '' AND key GLOB 'plugin.?*.?*';
UPDATE OR IGNORE settings SET key = 'core.' || key WHERE plugin = '' AND key NOT GLOB 'core.*'
"""
_SECRET_NAME = re.compile(
    r"((api|access|private|secret)[_-]?key|token|secret|password|cookies?|credentials?)(\.|$)",
    re.IGNORECASE,
)


class Settings:
    """A value is the first of: this run's override, the stored one, secrets.json, config.json.

    Definitions are stored too, so that they are known while the plugin is stopped.
    """

    def __init__(self, home: Home, database: Database, journal: Journal) -> None:
        self.overrides: dict[str, Json] = {}
        self.watchers: list[Callable[[], None]] = []
        self._home = home
        self._database = database
        self._journal = journal
        self._definitions: dict[str, dict[str, Definition]] = {}
        self._have_defined_nothing: set[str] = set()
        database.ensure(_SCHEMA + _MIGRATION)
        self.reread()

    def reread(self) -> None:
        """Take up both JSON files or, if either is broken, neither."""
        self.config, self.secrets = self._home.config(), self._home.secrets()
        self._journal.hide(self.secrets.values())
        for plugin in self._definitions:
            self.hide_secrets(plugin)
        self._changed()

    # Values

    def layers(self, plugin: str) -> dict[str, Json]:
        """The values from each origin. Later ones win."""
        return {
            "config.json": namespace(self.config.plugins, plugin),
            "secrets.json": namespace(self.secrets.plugins, plugin),
            "stored": self._rows("settings", plugin),
            "--set": self.overrides.get(plugin, {}),
        }

    def stored(self, plugin: str) -> Json:
        """What was set by a command or by the plugin, as opposed to in a file."""
        return self._rows("settings", plugin) | self.overrides.get(plugin, {})

    def lookup(self, plugin: str, key: str) -> Any:
        """The value that was given, or None. A dotted key also reaches into the files' objects."""
        if key in self.overrides.get(plugin, ()):
            return self.overrides[plugin][key]
        query = "SELECT value FROM settings WHERE plugin = ? AND key = ?"
        if (stored := self._database.value(query, plugin, key)) is not None:
            return codec.loads(stored)
        for plugins in (self.secrets.plugins, self.config.plugins):
            if (value := value_at(namespace(plugins, plugin), key)) is not None:
                return value
        return None

    def store(self, plugin: str, key: str, value: Any) -> None:
        self.update(plugin, {key: value})

    def update(self, plugin: str, values: Json, *, secret: Iterable[str] = ()) -> None:
        """Store all of the values or none. None removes one. `secret` marks keys as secret."""
        with self._database.transaction():
            for key in secret:
                self._write("secret_settings", plugin, key, True)
            for key, value in values.items():
                self._write("settings", plugin, key, value)
        for key, value in values.items():
            self.overrides.get(plugin, {}).pop(key, None)
            self._hide(plugin, key, value, "stored")
        self._changed()

    def shown(self, plugin: str) -> Json:
        """A plugin's settings, declared or not, fit to be printed."""
        values = {key: item.default for key, item in self.definitions(plugin).items()}
        for layer in self.layers(plugin).values():
            values.update(leaves(layer))
        return {
            key: HIDDEN if value and self.is_secret(plugin, key) else value
            for key, value in sorted(values.items())
        }

    def snapshot(self, plugin: str) -> Json:
        """All that the database holds for a plugin, as JSON for `restore`. It includes secrets."""
        return {table: self._rows(table, plugin) for table in _TABLES}

    def restore(self, plugin: str, snapshot: Json) -> None:
        """Go back to a snapshot, in one transaction."""
        with self._database.transaction():
            for table in _TABLES:
                self._database.run(f"DELETE FROM {table} WHERE plugin = ?", plugin)
                for key, value in snapshot.get(table, {}).items():
                    self._write(table, plugin, key, value)
        self._definitions.pop(plugin, None)
        self._have_defined_nothing.discard(plugin)
        self._changed()

    def erase(self, plugin: str) -> None:
        self.restore(plugin, {})

    # Definitions

    def definitions(self, plugin: str) -> dict[str, Definition]:
        if plugin not in self._definitions:
            rows = self._rows("setting_definitions", plugin)
            self._definitions[plugin] = msgspec.convert(rows, dict[str, Definition])
        return self._definitions[plugin]

    def define(self, plugin: str, definition: Definition) -> None:
        key = definition.key
        self.definitions(plugin)[key] = definition
        self._write("setting_definitions", plugin, key, definition)
        if definition.is_secret:
            # The mark outlives the definition, as the value does.
            self._write("secret_settings", plugin, key, True)
        values = [definition.default, definition.x_value, self.lookup(plugin, key)]
        self._hide(plugin, key, values, "definition")

    def forget_definitions(self, plugin: str) -> None:
        self._database.run("DELETE FROM setting_definitions WHERE plugin = ?", plugin)
        self._definitions[plugin] = {}
        self._have_defined_nothing.add(plugin)

    def is_unknown(self, plugin: str) -> bool:
        """Whether it is installed, but has yet to say which of its settings are secret."""
        if self.definitions(plugin) or plugin in self._have_defined_nothing:
            return False
        return plugin in os.listdir(self._home.plugins)

    def defining_plugins(self) -> list[str]:
        return self._database.column("SELECT DISTINCT plugin FROM setting_definitions ORDER BY 1")

    # Secrets

    def is_secret(self, plugin: str, key: str) -> bool:
        """Declared or set as a secret, given in secrets.json, or named like one."""
        definition = self.definitions(plugin).get(key)
        if _SECRET_NAME.search(key) and not (definition and definition.kind in ("int", "bool")):
            return True
        if value_at(namespace(self.secrets.plugins, plugin), key) is not None:
            return True
        # A key inside a secret object is secret too.
        query = "SELECT 1 FROM secret_settings WHERE plugin = ? AND instr(? || '.', key || '.') = 1"
        return bool(self._database.value(query, plugin, key))

    def holds_secret(self, plugin: str, key: str, value: Any) -> bool:
        """Whether the setting is secret, or anything inside its value is."""
        return self.is_secret(plugin, key) or any(
            self.is_secret(plugin, path) for path, _ in leaves({key: value}, into_lists=True)
        )

    def hide_secrets(self, plugin: str) -> None:
        """Keep the plugin's secret values out of the log."""
        for origin, layer in self.layers(plugin).items():
            for key, value in layer.items():
                self._hide(plugin, key, value, origin)

    def _hide(self, plugin: str, key: str, value: Any, origin: str) -> None:
        """The value takes the place of the last one, so that rotating a secret costs nothing."""
        found = leaves({key: value}, into_lists=True)
        secret = [leaf for path, leaf in found if leaf and self.is_secret(plugin, path)]
        if secret:
            self._journal.hide(secret, under=f"{origin}:{plugin}.{key}")

    def _rows(self, table: str, plugin: str) -> Json:
        rows = self._database.run(f"SELECT key, value FROM {table} WHERE plugin = ?", plugin)
        return {key: codec.loads(value) for key, value in rows}

    def _write(self, table: str, plugin: str, key: str, value: Any) -> None:
        if value is None:
            self._database.run(f"DELETE FROM {table} WHERE plugin = ? AND key = ?", plugin, key)
        else:
            text = codec.dumps(value).decode()
            self._database.run(f"REPLACE INTO {table} VALUES (?, ?, ?)", plugin, key, text)

    def _changed(self) -> None:
        for watcher in self.watchers:
            watcher()


def value_at(values: Json, key: str) -> Any:
    """The value of `a.b`, which is written as that key or as `b` inside `a`."""
    if key in values:
        return values[key]
    head, _, rest = key.partition(".")
    inner = values.get(head)
    return value_at(inner, rest) if rest and isinstance(inner, dict) else None


def leaves(values: Json, *, into_lists: bool = False) -> Iterator[tuple[str, Any]]:
    """Each value that is not an object, under its dotted key."""
    for key, value in values.items():
        if isinstance(value, dict) and value:
            for path, leaf in leaves(value, into_lists=into_lists):
                yield f"{key}.{path}", leaf
        elif into_lists and isinstance(value, list):
            for item in value:
                yield from leaves({key: item}, into_lists=True)
        else:
            yield key, value

"""The home's configuration, and the layers and definitions of each plugin's settings."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Literal

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.runtime import codec
from hmapdev.runtime.home.config import Config, Secrets, namespace
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.logs.journal import HIDDEN, Journal
from hmapdev.runtime.services.database import Database
from homeagent.wire import dotted
from homeagent.wire.frames import Json
from homeagent.wire.settings import resolver
from homeagent.wire.settings.definition import Definition
from homeagent.wire.settings.resolver import CONFIG, OVERRIDE, SECRETS, STORED, Resolved
from homeagent.wire.settings.text import guess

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
# The rows of a key and its sections, and of the keys inside it. `/` is the character after `.`.
_NEAR = """
SELECT key, value FROM {0} WHERE plugin = ?1 AND key IN (SELECT value FROM json_each(?3))
UNION ALL SELECT key, value FROM {0} WHERE plugin = ?1 AND key > ?2 || '.' AND key < ?2 || '/'
"""
_LOWER = "UPDATE OR REPLACE {} SET key = lower(key) WHERE plugin = ? AND key != lower(key)"
# Rows whose number would lose its spelling if it were read, as `1.10` and `1e5` would.
_DECIMALS = "plugin = ? AND value GLOB '[-0-9]*[.eE]*'"
_AS_TEXT = f"UPDATE settings SET value = json_quote(value) WHERE {_DECIMALS} AND key = ?"


class Typed(str):
    """An override as a person typed it, whose type depends on what the plugin declares."""

    __slots__ = ()


class Settings:
    """Definitions are stored beside the values, so that they are known while a plugin is off."""

    def __init__(self, home: Home, database: Database, journal: Journal) -> None:
        self.overrides: dict[str, Json] = {}
        self.watchers: list[Callable[[], None]] = []
        # Why each file that could not be read again was refused.
        self.faults: dict[str, str] = {}
        self._home = home
        self._database = database
        self._journal = journal
        self._definitions: dict[str, dict[str, Definition]] = {}
        self._have_defined_nothing: set[str] = set()
        self._masked_sections: list[Json] = []
        database.ensure(_SCHEMA + _MIGRATION)
        self.read_as(Config, Secrets)

    def read_as(self, config: type[Config], secrets: type[Secrets]) -> None:
        """From now on, the files have the keys that these add."""
        self.config, self.secrets = self._home.read(config), self._home.read(secrets)
        self._journal.hide(self.secrets.values())

    def reread(self, only: Literal["config", "secrets"] | None = None) -> None:
        """Take up each JSON file that is sound, and then raise for any that is not."""
        names = [only] if only else ["config", "secrets"]
        for name in names:
            self.faults.pop(name, None)
            try:
                setattr(self, name, self._home.read(type(getattr(self, name))))
            except (HmapError, OSError) as error:
                self.faults[name] = str(error)
        self._journal.hide(self.secrets.values())
        # Most edits are of the rules, and resolving every plugin's settings would stall the loop.
        if (sections := [self.config.plugins, self.secrets.plugins]) != self._masked_sections:
            for plugin in self._definitions:
                self.hide_secrets(plugin)
            self._masked_sections = sections
        self._changed()
        if faults := [self.faults[name] for name in names if name in self.faults]:
            raise HmapError("\n".join(faults))

    # Values

    def layers(self, plugin: str, near: str | None = None) -> dict[str, Json]:
        """The values from each origin. With `near`, only the rows that bear on that key."""
        overrides = dict(self.overrides.get(plugin, {}))
        for key, value in overrides.items():
            if isinstance(value, Typed):
                guessed = guess(text := str(value))
                is_for_definition = key in self.definitions(plugin) and not isinstance(guessed, str)
                overrides[key] = text if is_for_definition else guessed
        return {
            CONFIG: self.as_declared(plugin, namespace(self.config.plugins, plugin)),
            SECRETS: self.as_declared(plugin, namespace(self.secrets.plugins, plugin)),
            STORED: self._rows("settings", plugin, near),
            OVERRIDE: overrides,
        }

    def spellings(self, plugin: str) -> dict[str, Json]:
        """How entered numbers were typed, for a plugin that reads them before it declares them."""
        rows = self._database.run(f"SELECT key, value FROM settings WHERE {_DECIMALS}", plugin)
        overrides = self.overrides.get(plugin, {}).items()
        typed = {key: str(text) for key, text in overrides if isinstance(text, Typed)}
        numbers = {key: text for key, text in typed.items() if isinstance(guess(text), int | float)}
        return {STORED: dict(rows), OVERRIDE: numbers}

    def as_declared(self, plugin: str, values: Json) -> Json:
        """The values, with their keys in the case in which the plugin declares them."""
        if values and self.ignores_case(plugin):
            return {key.lower(): value for key, value in values.items()}
        return values

    def resolve(self, plugin: str, layers: dict[str, Json] | None = None) -> dict[str, Resolved]:
        """All of a plugin's settings, as they are or as they would be with other layers."""
        marked = self._rows("secret_settings", plugin)
        layers = layers or self.layers(plugin)
        return resolver.resolve(layers, self.definitions(plugin), marked).settings

    def get(self, plugin: str, key: str) -> Resolved:
        layers, marked = self.layers(plugin, key), self._rows("secret_settings", plugin, key)
        return resolver.resolve(layers, self.definitions(plugin), marked, [key]).settings[key]

    def missing(self, plugin: str) -> list[str]:
        """The required settings that have no value."""
        required = [key for key, each in self.definitions(plugin).items() if each.required]
        return [key for key in required if self.get(plugin, key).problem == resolver.REQUIRED]

    def store(self, plugin: str, key: str, value: Any) -> None:
        """Store an owner's value unchecked."""
        self.update(plugin, self.with_displaced(plugin, self.as_declared(plugin, {key: value})))

    def with_displaced(self, plugin: str, values: Json) -> Json:
        """An owner's values, and None for each key whose place they take."""
        entered = self._rows("settings", plugin) | self.overrides.get(plugin, {})
        gone = resolver.displaced(entered, self.definitions(plugin), values)
        return dict.fromkeys(gone) | values

    def update(self, plugin: str, values: Json, *, secret: Iterable[str] = ()) -> None:
        """Store all of the values or none. None removes one. `secret` marks keys as secret."""
        with self._database.transaction():
            for key in secret:
                self._write("secret_settings", plugin, key, True)
            for key, value in values.items():
                self._write("settings", plugin, key, value)
        for key in values:
            self.overrides.get(plugin, {}).pop(key, None)
            self.hide_secrets(plugin, {key: self.get(plugin, key)})
        self._changed()

    def write_secret(self, plugin: str, path: list[str], value: Any) -> None:
        """Write a plugin's secret to secrets.json, where no stored value may hide it."""

        def edit(document: Json) -> None:
            dotted.write(own := namespace(document.get("plugins") or {}, plugin), path, value)
            dotted.put(document, ["plugins", plugin], own)

        self._home.edit_secrets(edit)
        self.reread("secrets")
        self.store(plugin, key := ".".join(path), None)
        if value is not None and self.get(plugin, key).origin != SECRETS:
            self.update(plugin, {key: value}, secret=[key])

    def shown(self, plugin: str) -> Json:
        """A plugin's values, fit to be printed."""
        found = sorted(self.resolve(plugin).items())
        return {key: HIDDEN if each.is_secret and each.value else each.value for key, each in found}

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

    def ignores_case(self, plugin: str) -> bool:
        return any(each.x_caseless for each in self.definitions(plugin).values())

    def reads_only_at_start(self, plugin: str) -> bool:
        return any(each.x_at_start for each in self.definitions(plugin).values())

    def define(self, plugin: str, definition: Definition) -> None:
        key = definition.key
        self.definitions(plugin)[key] = definition
        if plugin in self.overrides:
            self.overrides[plugin] = self.as_declared(plugin, self.overrides[plugin])
        # A full disk must not keep it from starting, and each start defines them again.
        with suppress(OSError), self._database.transaction():
            self._write("setting_definitions", plugin, key, definition)
            # What was entered before its first start may be in capitals.
            for table in ("settings", "secret_settings") if definition.x_caseless else ():
                self._database.run(_LOWER.format(table), plugin)
            if definition.is_text:
                self._database.run(_AS_TEXT, plugin, key)
            if definition.says_secret:
                # The mark outlives the definition, as the value does.
                self._write("secret_settings", plugin, key, True)
        self.hide_secrets(plugin, {key: self.get(plugin, key)})

    def expect_other_definitions(self, plugin: str) -> None:
        """Code that has yet to run may declare more, so until then no key is wrong."""
        for definition in list(self.definitions(plugin).values()):
            self.define(plugin, dataclasses.replace(definition, x_open=True))

    def forget_definitions(self, plugin: str) -> None:
        with suppress(OSError):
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

    def hide_secrets(self, plugin: str, settings: dict[str, Resolved] | None = None) -> None:
        """Keep secrets out of the log. Each replaces its key's last, so rotating costs nothing."""
        for key, setting in (settings or self.resolve(plugin)).items():
            if setting.secrets:
                self._journal.hide(setting.secrets, under=f"{plugin}.{key}")

    def _rows(self, table: str, plugin: str, near: str | None = None) -> Json:
        if near is None:
            rows = self._database.run(f"SELECT key, value FROM {table} WHERE plugin = ?", plugin)
        else:
            outer = codec.as_text([near, *resolver.sections_of(near)])
            rows = self._database.run(_NEAR.format(table), plugin, near, outer)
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

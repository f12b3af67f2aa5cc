"""The host's settings, which lie over config.toml and are never written to it.

The real kernel has one row for each setting, and cannot say whether anyone chose its value. So a
row mirrors the file, and counts as chosen once it differs from what was last mirrored.
"""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any

from homeagent.settings import as_row, registration
from homeagent.wire import dotted
from homeagent.wire.frames import Json
from homeagent.wire.settings.resolver import STORED, Layers, resolve
from homeagent.wire.settings.text import guess
from homeagent_maibot import config
from homeagent_maibot.fields import ENABLED, fields_of
from homeagent_maibot.host import MaiBotHost, plain


class Overlay:
    def __init__(self, host: MaiBotHost, data_dir: Path) -> None:
        self._host = host
        self._fields = {ENABLED.key: ENABLED}
        self._defined: dict[str, Json] = {}
        # Without this record, a row counts as chosen if it differs from its default.
        self._mirrored = config.Record(data_dir / ".settings.json")
        self._syncing = asyncio.Lock()

    def describe(self, instance: Any, written: Json) -> None:
        """Take the fields from the plugin's model or, if it has none, from its file."""
        model = instance.get_config_model()
        values = plain(instance.get_default_config() or written)
        self._fields = {
            field.key: replace(field, x_open=model is None, x_checked=True)
            for field in (ENABLED, *fields_of(model, values))
            if field.key != config.VERSION
        }

    def over(self, written: Json, layers: Layers | None = None) -> Json:
        """The file under the host's settings, or under those given."""
        layers = layers or self._host.chat.state.get("settings", {})
        return resolve({config.NAME: written, **layers}, self._fields).document

    async def sync(self, written: Json) -> bool:
        """Show the host what the file holds. Gives whether the kernel's settings have changed."""
        async with self._syncing:
            await self._define(written)
            if self._host.chat.available:
                return False
            state = self._host.chat.state
            before, state["settings"] = state.get("settings"), {STORED: await self._mirror(written)}
            return state["settings"] != before

    async def _define(self, written: Json) -> None:
        for key, field in self._fields.items():
            if (value := plain(dotted.look_up(written, key))) not in (None, field.default):
                field = replace(field, x_value=value, x_origin=config.NAME)
            record = registration(field)
            if not self._host.chat.available:
                record.pop("x_value", None)
                # Other plugins can read the kernel's rows, so secrets stay out of them.
                record["default"] = "" if record["secret"] else record["default"]
            if record != self._defined.get(key):
                self._defined[key] = record
                self._host.plugin.registry.add_setting(record)
        await self._host.plugin.register()

    async def _mirror(self, written: Json) -> Json:
        """Gives the values that were chosen."""
        tables = self._host.plugin.settings
        mirrored, chosen = dict(self._mirrored.rows), {}
        defaults = {key: record["default"] for key, record in self._defined.items()}
        for key, row in (defaults | await tables.all()).items():
            field = self._fields.get(key)
            if field is None:
                if row != mirrored.get(key, ""):
                    chosen[key] = guess(row)
                continue
            value = plain(dotted.look_up(written, key))
            value = field.default if value is None else value
            wanted = "" if self._defined[key]["secret"] else as_row(field, value)
            if row != mirrored.get(key, defaults[key]) and not field.is_blank(row):
                chosen[key] = row
            elif row != wanted:
                await tables.set(key, wanted)
            # A choice must stay one even if the file comes to hold the same value.
            if key not in chosen or row != wanted:
                mirrored[key] = wanted
        self._mirrored.save(mirrored)
        return chosen

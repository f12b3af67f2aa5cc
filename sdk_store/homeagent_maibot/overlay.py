"""The host's settings, which lie over config.toml and are never written to it.

The real kernel has one row for each setting, and cannot say whether anyone chose its value. So a
row mirrors the file, and counts as chosen once it differs from what was last mirrored.
"""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from homeagent import dotted
from homeagent.files import write_atomic
from homeagent.wire import frames
from homeagent.wire.frames import Json
from homeagent.wire.settings import guess
from homeagent_maibot import config
from homeagent_maibot.fields import ENABLED, ConfigField, fields_of
from homeagent_maibot.host import MaiBotHost, plain

_MIRROR_FILE = ".settings.json"
_MIRROR_FORMAT = 1


class Overlay:
    def __init__(self, host: MaiBotHost, data_dir: Path) -> None:
        self._host = host
        self._fields = {ENABLED.key: ENABLED}
        # Until the plugin has been imported, it may have any field.
        self._is_open = True
        self._defined: dict[str, Json] = {}
        self._mirror_path = data_dir / _MIRROR_FILE
        self._mirrored = _read_mirror(self._mirror_path)
        self._chosen: dict[str, str] = {}
        self._syncing = asyncio.Lock()

    def describe(self, instance: Any, written: Json) -> None:
        """Take the fields from the plugin's model or, if it has none, from its file."""
        model = instance.get_config_model()
        values = plain(instance.get_default_config() or written)
        fields: Iterable[ConfigField] = (ENABLED, *fields_of(model, values))
        self._fields = {field.key: field for field in fields if field.key != config.VERSION}
        self._is_open = model is None

    def over(self, written: Json) -> Json:
        """config.json wins over the file, secrets.json over that, and stored settings over all."""
        state = self._host.chat.state
        stored = state.get("stored", {}) | self._chosen
        leaves = [*config.leaves(state.get("config", {})), *config.leaves(state.get("secrets", {}))]
        # Further in, a key with a dot may be a table's own, such as a host's name.
        layers = [([*first.split("."), *rest], value) for (first, *rest), value in leaves]
        layers += [(key.split("."), value) for key, value in sorted(stored.items())]
        for path, given in layers:
            value = self._typed(".".join(path), given)
            if value is not None or given is None:
                written = dotted.with_value(written, path, value)
        return written

    def _typed(self, key: str, value: Any) -> Any:
        field = self._fields.get(key)
        if field is None:
            return guess(value) if key in self._chosen else value
        if isinstance(value, str):
            return field.parse(value)
        # `--set admin=10001` cannot tell that the field is text, or a list.
        if type(value) in (int, float) and field.kind in ("string", "list"):
            return field.parse(str(value))
        return value

    async def sync(self, written: Json) -> bool:
        """Show the host what the file holds. Gives whether the kernel's settings have changed."""
        async with self._syncing:
            values = {key: plain(dotted.look_up(written, key)) for key in self._fields}
            await self._define(values)
            if self._host.chat.available:
                return False
            before = self._chosen
            await self._mirror(values)
            return self._chosen != before

    async def _define(self, values: Json) -> None:
        plugin = self._host.plugin
        for key, field in self._fields.items():
            definition = field.definition()
            if values[key] not in (None, field.default):
                definition |= {"x_value": values[key], "x_origin": config.NAME}
            if self._is_open:
                definition["x_open"] = True
            if definition != self._defined.get(key):
                self._defined[key] = definition
                plugin.registry.add_setting(definition)
        await plugin.register()

    async def _mirror(self, values: Json) -> None:
        tables = self._host.plugin.settings
        mirrored, chosen = dict(self._mirrored), {}
        defaults = {key: definition["default"] for key, definition in self._defined.items()}
        for key, row in (defaults | await tables.all()).items():
            field = self._fields.get(key)
            if field is None:
                if row != mirrored.get(key, ""):
                    chosen[key] = row
                continue
            value = field.default if values[key] is None else values[key]
            # Other plugins can read the kernel's rows, so the file's secrets stay out of them.
            wanted = "" if field.is_secret else field.text_of(value)
            if row != mirrored.get(key, defaults[key]):
                chosen[key] = row
            elif row != wanted:
                await tables.set(key, wanted)
            # A choice must stay one even if the file comes to hold the same value.
            if key not in chosen or row != wanted:
                mirrored[key] = wanted
        self._chosen = chosen
        if mirrored != self._mirrored:
            self._mirrored = mirrored
            document = {"format": _MIRROR_FORMAT, "rows": mirrored}
            write_atomic(self._mirror_path, frames.dumps(document), like=self._mirror_path)


def _read_mirror(path: Path) -> dict[str, str]:
    """Without the record, a row counts as chosen if it differs from its default."""
    try:
        document = frames.loads(path.read_bytes())
        return dict(document["rows"]) if document["format"] == _MIRROR_FORMAT else {}
    except (OSError, ValueError, LookupError, TypeError):
        return {}

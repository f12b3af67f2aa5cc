"""The plugin's view of its settings, which never waits."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from copy import deepcopy
from typing import Any

from homeagent import KernelError, Plugin
from homeagent.chat import Chat
from homeagent.wire import extensions as x
from homeagent.wire import frames
from homeagent.wire.frames import Json
from homeagent_xiaoqing.core.interfaces import PluginSettingsSnapshot
from homeagent_xiaoqing.frozen import frozen

_BOT_DEFAULTS = {
    "bot_name": "",
    "command_prefixes": ["/"],
    "default_group_ids": [],
    "timezone": "Asia/Shanghai",
    "require_bot_name_in_group": True,
    "session_timeout": 300,
}


class Settings:
    snapshot = PluginSettingsSnapshot({}, {}, 0)
    session_timeout: float

    def __init__(self, plugin: Plugin, chat: Chat) -> None:
        self._plugin, self._chat = plugin, chat
        self._lock = threading.RLock()
        self._unsaved: list[Future[None]] = []
        chat.watchers.append(lambda _: self._publish())
        plugin.on_stop(self._finish_saving)

    async def _finish_saving(self) -> None:
        while self._unsaved:
            await asyncio.wrap_future(self._unsaved.pop())

    async def refresh(self) -> None:
        """The runtime pushes its settings, but the real kernel's two tables must be read."""
        if not self._chat.available:
            await self._finish_saving()
            tables, prefix, stored = self._plugin.settings, f"plugin.{self._plugin.name}.", {}
            with suppress(KernelError):  # The manifest may close the core table to this plugin.
                for key in await tables.core_keys(prefix):
                    stored[key.removeprefix(prefix)] = await tables.get_core(key)
            self._chat.state["stored"] = stored | {
                key: await tables.get(key) for key in await tables.keys()
            }
        self._publish()

    def write_secret(self, path: str, value: Any) -> None:
        """None deletes it."""
        keys, state = _keys(path), self._chat.state
        value = frames.loads(frames.dumps(value))
        with self._lock:
            secrets = _with(state.get("secrets", {}), keys, value)
            if self._chat.available:
                write = x.SecretWrite(path=keys, value=value, delete=value is None)
                self._chat.notify(x.WRITE_SECRET, write)
                state.get("stored", {}).pop(path, None)
                state["secrets"] = secrets
            else:
                saving = self._plugin.settings.set(path, value)
                loop = self._plugin.kernel.loop
                self._unsaved.append(asyncio.run_coroutine_threadsafe(saving, loop))
                state["stored"][path] = value
            self._publish()

    def _publish(self) -> None:
        state, name = self._chat.state, self._plugin.name
        with self._lock:
            config, secrets = state.get("config", {}), state.get("secrets", {})
            # Nothing tells which of the two a stored value is meant for.
            for path, value in sorted(state.get("stored", {}).items()):
                keys = path.split(".")
                config, secrets = _with(config, keys, value), _with(secrets, keys, value)
            bot: Json = _BOT_DEFAULTS | state.get("bot", {}) | {"plugins": {name: config}}
            self.session_timeout = bot.pop("session_timeout")
            fresh, old = (bot, {"plugins": {name: secrets}}), self.snapshot
            if fresh != (old.config, old.secrets):
                self.snapshot = PluginSettingsSnapshot(
                    frozen(fresh[0]), frozen(fresh[1]), old.revision + 1
                )


def look_up(document: Mapping[str, Any], path: str) -> Any:
    """A copy of the value at a dotted path, or None."""
    value: Any = document
    for key in _keys(path):
        value = value.get(key) if isinstance(value, Mapping) else None
    return deepcopy(value)


def _keys(path: str) -> list[str]:
    if not all(keys := path.split(".")):
        raise ValueError(f"{path!r} is not a dotted path")
    return keys


def _with(document: Any, keys: list[str], value: Any) -> Json:
    """A copy with `value` at the path, or with nothing there if it is None."""
    changed = dict(document) if isinstance(document, dict) else {}
    first, *rest = keys
    if value is None and not (rest and isinstance(changed.get(first), dict)):
        return changed if rest else {key: item for key, item in changed.items() if key != first}
    return changed | {first: _with(changed.get(first), rest, value) if rest else value}

"""The plugin's view of its settings, which never waits."""

import asyncio
import threading
from concurrent.futures import Future
from typing import Any

from homeagent import Plugin, dotted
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
            await self._chat.read_stored()
        self._publish()

    def write_secret(self, path: str, value: Any) -> None:
        """None deletes it."""
        keys, state = dotted.keys(path), self._chat.state
        value = frames.loads(frames.dumps(value))
        with self._lock:
            secrets = dotted.with_value(state.get("secrets", {}), keys, value)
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
                config, secrets = (
                    dotted.with_value(config, keys, value),
                    dotted.with_value(secrets, keys, value),
                )
            bot: Json = _BOT_DEFAULTS | state.get("bot", {}) | {"plugins": {name: config}}
            self.session_timeout = bot.pop("session_timeout")
            fresh, old = (bot, {"plugins": {name: secrets}}), self.snapshot
            if fresh != (old.config, old.secrets):
                self.snapshot = PluginSettingsSnapshot(
                    frozen(fresh[0]), frozen(fresh[1]), old.revision + 1
                )

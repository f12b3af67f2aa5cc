"""The plugin's view of its settings, which never waits."""

import asyncio
import inspect
import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from homeagent import Plugin, Setting
from homeagent.chatlink import ChatLink
from homeagent.wire import dotted, frames
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent.wire.settings.resolver import CONFIG, ENTERED, SECRETS, STORED, resolve
from homeagent.wire.settings.text import guess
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

log = logging.getLogger(__name__)


class Settings:
    snapshot = PluginSettingsSnapshot({}, {}, 0)
    _session_timeout: float

    def __init__(self, plugin: Plugin, chat: ChatLink) -> None:
        self._plugin, self._chat = plugin, chat
        self.subscribers: dict[object, Callable[[Mapping[str, Any]], Any]] = {}
        self._reactions: set[asyncio.Future[Any]] = set()
        self._lock = threading.RLock()
        self._unsaved: list[Future[None]] = []
        self._saving = asyncio.Lock()
        if not chat.available:
            # A XiaoQing plugin declares no settings, so the WebUI gets its two parts whole.
            self._config: Setting[Json] = plugin.setting(
                "config", {}, "As JSON, what XiaoQing's config.json has for this plugin"
            )
            self._secrets: Setting[Json] = plugin.setting(
                "secrets", {}, "As JSON, what XiaoQing's secrets.json has for it", secret=True
            )
        chat.watchers.append(lambda _: self._announce())
        plugin.on_stop(self._finish_saving)

    def session_timeout(self) -> float:
        return self._session_timeout

    async def _finish_saving(self) -> None:
        while self._unsaved:
            await asyncio.wrap_future(self._unsaved.pop())

    async def refresh(self) -> None:
        """The runtime pushes its settings, but the real kernel's table must be read."""
        if not self._chat.available:
            await self._finish_saving()
            rows = await self._plugin.settings.all()
            del rows[self._config.key], rows[self._secrets.key]
            self._chat.state["settings"] = {
                CONFIG: await self._config.get(),
                SECRETS: await self._secrets.get(),
                STORED: {key: guess(text) for key, text in rows.items() if text},
            }
        self._announce()

    def _announce(self) -> None:
        before = self.snapshot
        self._publish()
        if self.snapshot is before:
            return
        for subscriber in list(self.subscribers.values()):
            try:
                result = subscriber(self.snapshot.config)
            except Exception:
                log.exception("a subscriber to the config failed")
                continue
            if inspect.isawaitable(result):
                reaction = asyncio.ensure_future(result)
                self._reactions.add(reaction)
                reaction.add_done_callback(self._reactions.discard)

    def write_secret(self, path: str, value: Any) -> None:
        """None deletes it."""
        keys, layers = dotted.path_of(path), self._chat.state["settings"]
        value = frames.loads(frames.dumps(value))
        with self._lock:
            dotted.write(layers[SECRETS], keys, value)
            for origin in ENTERED:
                layers.get(origin, {}).pop(path, None)
            if self._chat.available:
                write = x.SecretWrite(path=keys, value=value, delete=value is None)
                self._chat.notify(x.WRITE_SECRET, write)
            else:
                saving, loop = self._save_in_kernel(path, value), self._plugin.kernel.loop
                self._unsaved.append(asyncio.run_coroutine_threadsafe(saving, loop))
            self._publish()

    async def _save_in_kernel(self, path: str, value: Any) -> None:
        async with self._saving:
            secrets = await self._secrets.get()
            dotted.write(secrets, dotted.path_of(path), value)
            await self._secrets.set(secrets)
            # A row of this name would hide the new value, and the kernel cannot delete one.
            is_whole = path in (self._config.key, self._secrets.key)
            if not is_whole and await self._plugin.settings.get(path):
                await self._plugin.settings.set(path, "")

    def _publish(self) -> None:
        state, name = self._chat.state, self._plugin.name
        with self._lock:
            # XiaoQing keeps the two files apart, and a stored value may be meant for either.
            layers = state.get("settings", {})
            config = resolve(layers | {SECRETS: {}}, {}, keys=()).document
            secrets = resolve(layers | {CONFIG: {}}, {}, keys=()).document
            bot: Json = _BOT_DEFAULTS | state.get("bot", {}) | {"plugins": {name: config}}
            self._session_timeout = bot.pop("session_timeout")
            fresh, old = (bot, {"plugins": {name: secrets}}), self.snapshot
            if fresh != (old.config, old.secrets):
                self.snapshot = PluginSettingsSnapshot(
                    frozen(fresh[0]), frozen(fresh[1]), old.revision + 1
                )

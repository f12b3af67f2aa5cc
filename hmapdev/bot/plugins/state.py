"""Push to each chat plugin what it must be able to read without asking."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, cast
from weakref import WeakKeyDictionary

import msgspec

from hmapdev.bot.config import BotSettings
from hmapdev.bot.plugins.directory import Directory
from hmapdev.runtime.agent.models import DEFAULT_ROUTE, Models
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

_PUBLIC_KEYS = (
    "bot_name",
    "bot_aliases",
    "bot_account",
    "persona",
    "reply_style",
    "command_prefixes",
    "default_group_ids",
    "timezone",
    "require_bot_name_in_group",
    "session_timeout",
)
# Changes come in bursts. Each start changes what all plugins are told, so those are waited out.
_GATHER_SECONDS = 0.05
_LONGEST_GATHER_SECONDS = 3
# The state grows with the plugins, so sending it to all at once would stall the loop.
_PUSH_GAP_SECONDS = 0.003


class SharedState:
    def __init__(
        self,
        settings: BotSettings,
        models: Models,
        directory: Directory,
        shared: Callable[[], x.State],
        journal: Journal,
    ) -> None:
        """`shared` gives what other parts of the bot tell every plugin."""
        self._settings = settings
        self._models = models
        self._directory = directory
        self._shared = shared
        self._journal = journal
        directory.watchers.append(self.changed)
        self._common: x.State | None = None
        self._told: WeakKeyDictionary[PluginProcess, Json] = WeakKeyDictionary()
        self._behind: set[PluginProcess] = set()
        self._timer: asyncio.TimerHandle | None = None

    def changed(self) -> None:
        self._common = None
        self._behind = {process for process in self._told if process.alive}
        if self._behind and not self._timer:
            self._gather(until=time.monotonic() + _LONGEST_GATHER_SECONDS)

    def catch_up(self, process: PluginProcess) -> None:
        """Called before every handler, so that none sees stale state."""
        if process not in self._behind:
            return
        self._behind.remove(process)
        state, told = cast(Json, self._state(process)), self._told[process]
        update = {key: value for key, value in state.items() if told.get(key) != value}
        if update and process.alive:
            told |= update
            sent = process.call_extension(x.UPDATE.name, update, process.timeout)
            sent.add_done_callback(asyncio.Future.exception)

    @method(x.JOIN.name)
    def join(self, caller: PluginProcess) -> x.State:
        state = self._state(caller)
        self._told[caller] = dict(state)
        return state

    def mutes_changed(self) -> None:
        # A plugin has already changed its own copy, so no earlier message describes that.
        for told in self._told.values():
            told.pop("mutes", None)
        self.changed()

    def _gather(self, until: float) -> None:
        self._timer = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._push_all, until)

    def _push_all(self, latest: float) -> None:
        if self._directory.is_any_starting and time.monotonic() < latest:
            self._gather(until=latest)
            return
        self._timer = None
        for place, process in enumerate(self._behind):
            asyncio.get_running_loop().call_later(place * _PUSH_GAP_SECONDS, self._push, process)

    def _push(self, process: PluginProcess) -> None:
        try:
            self.catch_up(process)
        except CallError as error:
            problem = f"could not be sent the bot's state: {error}"
            self._journal.record("error", process.name, problem)

    def _state(self, process: PluginProcess) -> x.State:
        config, name = self._settings.config, process.name
        if self._common is None:
            bot = {key: getattr(config, key) for key in _PUBLIC_KEYS}
            self._common = self._shared() | x.State(plugins=self._directory.plugins(), bot=bot)
        limits: dict[str, Any] = msgspec.structs.asdict(process.limits)
        del limits["overrides"]
        return self._common | x.State(
            limits=limits,
            settings=self._settings.layers(name),
            spellings=self._settings.spellings(name),
            routes=self._routes(name),
        )

    def _routes(self, plugin: str) -> dict[str, list[x.ModelInfo]]:
        config = self._settings.config
        default = {DEFAULT_ROUTE: self._models.default_route()} if self._models.configured else {}
        return {
            route_name: [
                x.ModelInfo(name=name, provider=m.provider, model=m.model, modalities=m.modalities)
                for name in route.models
                if (m := config.ai.models.get(name))
            ]
            for route_name, route in (default | config.routes(plugin)).items()
        }

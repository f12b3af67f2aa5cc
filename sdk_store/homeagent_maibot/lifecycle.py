"""Load the author's plugin, keep its config current, and unload it."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import util
from pathlib import Path
from typing import Any, NamedTuple

from homeagent import PluginError
from homeagent.handlers import asynchronous, report
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_maibot import config, rpc
from homeagent_maibot.declarations import Declarations, components_of
from homeagent_maibot.host import Host, log, plain

POLL_SECONDS = 0.6

_REQUIRED = ("on_load", "on_unload", "on_config_update")
_SCOPES = {"bot": "bot", "routes": "model"}


class Paths(NamedTuple):
    data_dir: Path
    runtime_dir: Path


class Lifecycle:
    """A plugin that is disabled, or whose config is wrong, is parked until that changes."""

    _paths: Paths
    _starting: asyncio.Task[None]

    def __init__(self, host: Host) -> None:
        self._host = host
        self._file = config.ConfigFile(host.folder)
        self._declarations = Declarations(host, self._read_stored)
        self._applied: Json = {}
        self._ignored: list[str] = []
        self._parked_for = ""
        # The author's lifecycle methods run one at a time, in order.
        self._steps: asyncio.Queue[Callable[[], Awaitable[Any]]] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []
        host.plugin.on_start(self._start)
        host.plugin.on_stop(self._stop)

    async def _start(self) -> None:
        host = self._host
        self._paths = Paths(await host.plugin.data_dir(), host.root / ".hmap/temp")
        for folder in self._paths:
            folder.mkdir(parents=True, exist_ok=True)
        if not host.chat.available:
            await host.chat.read_stored()
        self._keep_copy()
        stamp = self._file.stamp()
        host.chat.watchers.append(self._host_changed)
        await self._load()
        self._tasks = [host.plugin.background(work) for work in (self._work(), self._watch(stamp))]

    async def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._unload()
        self._keep_copy()

    async def _work(self) -> None:
        while True:
            await _attempt(await self._steps.get())

    async def _watch(self, seen: object) -> None:
        """A change counts once the file has stayed the same for a whole interval."""
        handled = seen
        while True:
            await asyncio.sleep(POLL_SECONDS)
            before, seen = seen, self._file.stamp()
            if handled != seen == before:
                handled = seen
                self._reconfigure()
                self._keep_copy()

    def _keep_copy(self) -> None:
        if not self._host.chat.available:
            self._file.keep_copy(self._paths.data_dir, self._host.root / ".hmap/started")

    async def _read_stored(self) -> None:
        if not self._host.chat.available:
            before = self._host.chat.state["stored"]
            await self._host.chat.read_stored()
            if self._host.chat.state["stored"] != before:
                self._reconfigure()

    def _host_changed(self, update: x.State) -> None:
        concerns_us = {"config", "secrets", "stored"} | (
            {"plugins"} if self._host.outline.needs else set()
        )
        if update.keys() & concerns_us:
            self._reconfigure()
        for key in update.keys() & _SCOPES:
            self._steps.put_nowait(partial(self._announce, _SCOPES[key]))

    def _reconfigure(self) -> None:
        """Applies a change at once, so that the next handler sees it."""
        instance = self._host.instance
        try:
            if instance is None or self._obstacle():
                self._steps.put_nowait(self._load_or_park)
            elif (current := self._config_for(instance)) != self._applied:
                self._apply(instance, current)
                self._steps.put_nowait(partial(self._notify, "self", current))
        except Exception as error:
            log.error("%s; the last good config stays in use", report(error))

    def _obstacle(self) -> str:
        state = self._host.chat.state
        if not config.is_enabled(config.overlaid(self._file.read(), state, {})):
            return "plugin.enabled is false"
        parked = {each["about"]["id"] for each in state.get("plugins", ()) if each["parked"]}
        needed = parked.intersection(self._host.outline.needs)
        return f"it needs {min(needed)}, which is not loaded" if needed else ""

    def _config_for(self, instance: Any) -> Json:
        defaults = instance.get_default_config()
        written = self._file.complete(defaults)
        given = config.overlaid(written, self._host.chat.state, defaults)
        source = config.NAME if given == written else f"{config.NAME}, or a setting laid over it"
        current = config.normalised(instance, given, source)
        if (ignored := config.ignored_keys(given, plain(current))) and ignored != self._ignored:
            log.warning("%s: the plugin's config has no %s", source, ", ".join(ignored))
        self._ignored = ignored
        return current

    def _apply(self, instance: Any, current: Json) -> None:
        instance.set_plugin_config(current)
        self._applied = current

    async def _load_or_park(self) -> None:
        if self._host.instance is None:
            await self._load()
        elif obstacle := self._obstacle():
            await self._unload()
            await self._park(obstacle)

    async def _load(self) -> None:
        host = self._host
        try:
            if obstacle := self._obstacle():
                raise PluginError(obstacle)
            instance = self._create()
            current = self._config_for(instance)
            if not config.is_enabled(current):
                raise PluginError("plugin.enabled is false")
        except PluginError as error:
            await self._park(str(error))
            return
        self._apply(instance, current)
        host.components = components_of(host, instance)
        host.instance, self._parked_for = instance, ""
        try:
            self._declarations.prepare()
            await asynchronous(instance.on_load)()
            await host.declare()
        except BaseException:
            self._forget()
            raise
        self._starting = host.plugin.background(self._declarations.emit("on_start"))

    def _create(self) -> Any:
        from maibot_sdk import MaiBotPlugin
        from maibot_sdk.context import PluginContext

        instance = _import(self._host.outline.package, self._host.folder).create_plugin()
        if not isinstance(instance, MaiBotPlugin):
            raise TypeError(f"create_plugin() must return a MaiBotPlugin, not {instance!r}")
        for name in _REQUIRED:
            if getattr(type(instance), name) is getattr(MaiBotPlugin, name):
                raise TypeError(f"the plugin must define {name}()")
        instance.get_config_reload_subscriptions()  # This refuses an unknown scope.
        context = PluginContext(self._host.outline.id, partial(rpc.call, self._host))
        context.paths = self._paths  # type: ignore[assignment]  # Older SDKs have no such class.
        instance._set_context(context)
        config.allow_missing_version(instance)
        return instance

    async def _park(self, reason: str) -> None:
        if reason != self._parked_for:
            log.warning("%s is not loaded: %s", self._host.outline.id, reason)
            self._parked_for = reason
            await self._declarations.send(parked=reason)

    async def _unload(self) -> None:
        if instance := self._host.instance:
            self._starting.cancel()
            await self._declarations.emit("on_stop")
            await _attempt(asynchronous(instance.on_unload))
            self._forget()

    def _forget(self) -> None:
        self._host.instance, self._host.components, self._host.routes = None, {}, {}

    async def _announce(self, scope: str) -> None:
        instance = self._host.instance
        if instance and scope in instance.get_config_reload_subscriptions():
            from homeagent_maibot.proxies.settings import host_config

            await self._notify(scope, await host_config(self._host, scope))

    async def _notify(self, scope: str, current: Json) -> None:
        if instance := self._host.instance:
            await asynchronous(instance.on_config_update)(scope, current, "")


async def _attempt(step: Callable[[], Awaitable[Any]]) -> None:
    try:
        await step()
    except Exception as error:
        log.error("%s", report(error))


def _import(package: str, folder: Path) -> Any:
    """plugin.py runs as a package, afresh, and its folder stays off `sys.path`."""
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
    path = str(folder / "plugin.py")
    # The launcher's kind of loader, which is never fooled by stale bytecode.
    loader: Any = type(__spec__.loader)
    spec: Any = util.spec_from_file_location(
        package, path, loader=loader(package, path), submodule_search_locations=[str(folder)]
    )
    sys.modules[package] = module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

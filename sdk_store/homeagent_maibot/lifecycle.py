"""Load the author's plugin, keep its config current, and unload it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from homeagent import PluginError
from homeagent.handlers import asynchronous, report
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_maibot import config, host_modules, importing, rpc
from homeagent_maibot.declarations import Declarations, components_of
from homeagent_maibot.host import MaiBotHost, log, plain
from homeagent_maibot.overlay import Overlay

POLL_SECONDS = 0.6
# The real kernel tells nobody of a change in its WebUI.
KERNEL_POLL_SECONDS = 3

_SWITCHED_OFF = "plugin.enabled is false"
_KEPT = "%s; the last good config stays in use"
_REQUIRED = ("on_load", "on_unload", "on_config_update")
_SCOPES = {"bot": "bot", "routes": "model"}


class Paths(NamedTuple):
    data_dir: Path
    runtime_dir: Path


class Lifecycle:
    """A plugin that is disabled, or whose config is wrong, is parked until that changes."""

    _paths: Paths
    _overlay: Overlay
    _unchosen: config.Record
    _starting: asyncio.Task[None]

    def __init__(self, host: MaiBotHost) -> None:
        self._host = host
        self._file = config.ConfigFile(host.folder)
        self._global_config = host_modules.GlobalConfig(host)
        self._declarations = Declarations(host, self._follow_kernel)
        # What the file held when it was last read, and the config that the plugin has.
        self._written: Json = {}
        self._applied: Json = {}
        self._ignored: list[str] = []
        self._parked_for, self._is_broken = "", False
        # An instance that has not been loaded. Its model describes and checks settings even so.
        self._spare: Any = None
        # The author's lifecycle methods run one at a time, in order.
        self._steps: asyncio.Queue[Callable[[], Awaitable[Any]]] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []
        # The runtime reads `--set` by the definitions, so they must precede joining it.
        host.plugin.start_handlers.insert(0, self._prepare)
        host.plugin.kernel.serve_extension(x.CHECK_SETTINGS.name, self._check)
        host.plugin.on_start(self._start)
        host.plugin.on_stop(self._stop)

    async def _prepare(self) -> None:
        host = self._host
        self._paths = Paths(await host.plugin.data_dir(), host.root / ".hmap/temp")
        for folder in self._paths:
            folder.mkdir(parents=True, exist_ok=True)
        self._overlay = Overlay(host, self._paths.data_dir)
        self._unchosen = config.Record(self._paths.data_dir / ".defaults.json")
        self._keep_copy()
        with suppress(Exception):  # Loading reports it.
            await self._describe()

    async def _start(self) -> None:
        host, stamp = self._host, self._file.stamp()
        host.chat.watchers.append(self._host_changed)
        if self._global_config.was_read:  # By the first import, before the runtime had sent it.
            self._spare = None
        await self._load()
        self._tasks = [host.plugin.background(work) for work in (self._work(), self._watch(stamp))]
        if not host.chat.available:
            self._tasks.append(host.plugin.background(self._watch_kernel()))

    async def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._unload()
        self._keep_copy()

    async def _work(self) -> None:
        while True:
            await _attempt(await self._steps.get())

    async def _watch(self, handled: object) -> None:
        """A change counts once the file has stayed the same for a whole interval."""
        previous = handled
        while True:
            await asyncio.sleep(POLL_SECONDS)
            stamp = self._file.stamp()
            if stamp == previous and stamp != handled:
                # Some plugins read the file as they are imported.
                handled, self._spare = stamp, None
                await self._take_up_file()
                self._keep_copy()
            previous = stamp

    async def _take_up_file(self) -> None:
        try:
            await self._describe()
        except Exception as error:
            if self._host.instance:
                log.error(_KEPT, report(error))
                return
        self._reconfigure()

    async def _watch_kernel(self) -> None:
        while True:
            await asyncio.sleep(KERNEL_POLL_SECONDS)
            await _attempt(self._sync)

    def _keep_copy(self) -> None:
        if not self._host.chat.available:
            self._file.keep_copy(self._paths.data_dir, self._host.root / ".hmap/started")

    async def _follow_kernel(self) -> None:
        if not self._host.chat.available:
            await self._sync()

    async def _sync(self) -> None:
        if await self._overlay.sync(self._written):
            self._reconfigure()

    def _host_changed(self, update: x.State) -> None:
        follows_others = self._host.outline.needs and not self._is_broken
        if "settings" in update or ("plugins" in update and follows_others):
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
            log.error(_KEPT, report(error))

    def _obstacle(self) -> str:
        if not config.is_enabled(self._overlay.over(self._written)):
            return _SWITCHED_OFF
        return self._unmet_need()

    def _unmet_need(self) -> str:
        plugins = self._host.chat.state.get("plugins", ())
        parked = {each["about"].get("id") for each in plugins if each["parked"]}
        needed = [plugin_id for plugin_id in self._host.outline.needs if plugin_id in parked]
        return f"it needs {needed[0]}, which is not loaded" if needed else ""

    async def _describe(self) -> Any:
        """Read the file and define the settings, by the instance that runs or else a spare one.

        Only this reads the file, so the runtime knows of a secret in it before the plugin does.
        """
        self._written = self._file.read()
        if not (instance := self._host.instance or self._spare):
            instance = self._spare = self._create()
        self._written = self._file.complete(instance.get_default_config(), self._unchosen)
        self._overlay.describe(instance, self._written)
        await self._overlay.sync(self._written)
        return instance

    async def _check(self, layers: dict[str, Json]) -> dict[str, str]:
        if not self._tasks:  # The runtime has only loaded us, to ask this.
            await self._prepare()
        instance = await self._describe()
        try:
            instance.normalize_plugin_config(self._overlay.over(self._written, layers))
        except Exception as error:  # The author's validators may raise anything.
            return config.problems(error)
        return {}

    def _config_for(self, instance: Any) -> Json:
        written = self._written
        given = self._overlay.over(written)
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
            try:
                await self._load()
            except Exception as error:  # Or the reason why it was parked before would stand.
                await self._park(report(error))
        elif obstacle := self._obstacle():
            await self._unload()
            await self._park(obstacle)

    async def _load(self) -> None:
        host = self._host
        try:
            try:
                instance = await self._describe()
            finally:
                # A plugin that is switched off is parked even if its code is broken.
                if obstacle := self._obstacle():
                    raise PluginError(obstacle)
            current = self._config_for(instance)
            if not config.is_enabled(current):
                raise PluginError(_SWITCHED_OFF)
        except PluginError as error:
            await self._park(str(error))
            return
        self._apply(instance, current)
        host.components = components_of(host, instance)
        host.instance, self._spare, self._parked_for = instance, None, ""
        try:
            self._declarations.prepare()
            await asynchronous(instance.on_load)()
            await host.declare()
        except BaseException:
            self._forget()
            raise
        self._is_broken = False
        self._starting = host.plugin.background(self._declarations.emit("on_start"))

    def _create(self) -> Any:
        from maibot_sdk import MaiBotPlugin
        from maibot_sdk.context import PluginContext

        host_modules.install(self._global_config)
        instance = importing.load(self._host.outline, self._host.folder).create_plugin()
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
            self._is_broken = reason not in (_SWITCHED_OFF, self._unmet_need())
            await self._declarations.send(parked=reason, broken=self._is_broken)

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

"""All of a home's plugins: load, reload, look up and stop them."""

import asyncio
import os
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.base.versions import satisfies
from hmapdev.bundle.manifest import Manifest, read_manifest
from hmapdev.runtime import clock, codec
from hmapdev.runtime.errors import NotFoundError, RequirementError, StartError, UndoneError
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.home.migration import Migration
from hmapdev.runtime.home.versions import Versions
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process.launcher import Launcher
from hmapdev.runtime.process.plugin import STOP_SECONDS, PluginProcess
from hmapdev.runtime.settings.review import Review, review_start
from hmapdev.runtime.settings.store import Settings
from hmapdev.runtime.supervise import ordering
from hmapdev.runtime.supervise.slot import Slot, Spawning
from hmapdev.runtime.supervise.state import State, state_of
from hmapdev.runtime.tasks import Tasks
from homeagent.wire.frames import Json
from homeagent.wire.ring import EventType


class Fallback(Protocol):
    """Keeps what last ran, to go back to."""

    async def before_load(self, slot: Slot) -> None: ...

    async def remember(self, slot: Slot) -> None: ...

    async def fall_back(self, slot: Slot, *, was_running: bool) -> bool: ...


class Reloaded(NamedTuple):
    reloaded: list[str]
    unchanged: list[str]
    failed: dict[str, str]
    waiting: dict[str, str]

    def __str__(self) -> str:
        summary = f"reloaded {len(self.reloaded)} plugins, {len(self.unchanged)} unchanged"
        return "\n".join([summary, *self.failed.values(), *self.waiting.values()])


class Supervisor:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        launcher: Launcher,
        journal: Journal,
        versions: Versions,
        fallback: Fallback,
        migration: Migration,
    ) -> None:
        # How long calls in progress may still take when all plugins stop.
        self.last_drain_seconds: float = STOP_SECONDS
        # False while a command works on a stopped home.
        self.starts_plugins = True
        # True if the plugins run only for one command.
        self.ends_soon = False
        self.slots: dict[str, Slot] = {}
        self.watchers: list[Callable[[], None]] = []
        # Told of the process just before any of its tools is called.
        self.call_watchers: list[Callable[[PluginProcess], None]] = []
        # Each adds keys to a plugin's status.
        self.status_sources: list[Callable[[str], Json]] = []
        # Each gives what is wrong that is no plugin's fault.
        self.warning_sources: list[Callable[[], list[str]]] = [
            lambda: list(map(journal.redact, settings.faults.values()))
        ]
        self.journal = journal
        self.tasks = Tasks()
        self._home = home
        self._settings = settings
        self._launcher = launcher
        self._versions = versions
        self._fallback = fallback
        self._migration = migration
        self._disabled = set(settings.config.disabled_plugins)
        settings.watchers.append(self._follow_disabled)
        # Starting many at once would only make each slow enough to miss its handshake.
        starts = asyncio.Semaphore(2 * (os.cpu_count() or 1))
        review = partial(review_start, settings, journal)
        self._spawning = Spawning(
            self._spawn, self._lacking, review, self.changed, starts, journal, self.tasks
        )

    def slot(self, name: str) -> Slot:
        if name not in self.slots:
            hint = f"Installed: {', '.join(self.slots) or 'none'}"
            if holder := self._versions.set_with(name, self.slots):
                hint = f"It is in the set {holder}, which runs as one. Give that name."
            raise NotFoundError(f"there is no plugin {name!r}", hint=hint)
        return self.slots[name]

    def add(self, name: str) -> Slot:
        if name not in self.slots:
            slot = Slot(name, self._home.plugins / name, self._spawning)
            self.slots = dict(sorted({**self.slots, name: slot}.items()))
        return self.slots[name]

    def forget(self, name: str) -> None:
        # Replaced and not changed in place, because others may be looping over it.
        self.slots = {key: slot for key, slot in self.slots.items() if key != name}
        self.changed()

    def in_install_order(self) -> list[Slot]:
        return sorted(self.slots.values(), key=lambda slot: self._versions.installed_ns(slot.name))

    def is_disabled(self, name: str) -> bool:
        return name in self._settings.config.disabled_plugins

    def state(self, name: str) -> State:
        state = state_of(self.slot(name), is_disabled=self.is_disabled(name))
        if state.name == "stopped" and not self.starts_plugins:
            return State("stopped", f"{name} is stopped, as the home is", self._home.start_hint)
        return state

    def should_run(self, name: str, manifest: Manifest, *, asked: bool = False) -> bool:
        if self.is_disabled(name) or not self.starts_plugins:
            return False
        return asked or manifest.auto_start or self._versions.record(name).enabled

    def warm_up(self) -> None:
        """Prepare for all that are installed to start together."""
        wanted = {}
        for folder in self._home.plugins.iterdir():
            with suppress(HmapError, OSError):  # Starting it will report the problem.
                if self.should_run(folder.name, read_manifest(folder)):
                    wanted[folder.name] = folder
        self._launcher.warm_up(wanted, self._settings.config)

    async def _spawn(self, name: str, folder: Path, manifest: Manifest) -> PluginProcess:
        if self.is_disabled(name):
            raise StartError(f"{name} is in disabled_plugins of {self._home.config_file}")
        self.check_requirements(name)
        await self._fallback.before_load(self.add(name))
        await self._migration.apply(name, folder)
        await self._launcher.sandbox.clear_temporary_files(name)
        self._settings.hide_secrets(name)
        return self._launcher.spawn(name, folder, manifest, self._settings.config)

    def _lacking(self, process: PluginProcess) -> list[str]:
        return self._settings.missing(process.name) if process.offers.has_settings else []

    def check_requirements(self, name: str) -> None:
        """Raise unless all that it requires is running, and would be after a fresh start too."""
        needs = ordering.requirements(self._home.plugins / name)
        if needs and (cycle := self._in_waves(self.slots)[1].get(name)):
            raise RequirementError(f"{name} cannot start: {cycle}")
        for other, versions in needs.items():
            process = self.slots[other].process if other in self.slots else None
            if not (process and satisfies(process.manifest.version, versions)):
                found = f"is at {process.manifest.version}" if process else "is not running"
                problem = f"{name} requires the plugin {other}{versions}, which {found}"
                previous, hint = self._versions.record(other).previous if process else None, ""
                if previous and satisfies(previous.version, versions):
                    command = f"hmapdev plugins rollback {other} --with-data"
                    hint = f"To return to {other} {previous.version}: {command}"
                raise RequirementError(problem, hint=hint)

    def left_wanting(self, name: str, version: str | None) -> list[str]:
        """They go on running, so nothing else would tell of them before their next start."""
        warnings = []
        for other in self.slots:
            wanted = self._requirements(other).get(name)
            if wanted is not None and not (version and satisfies(version, wanted)):
                warnings.append(f"{other} requires {name}{wanted}, and cannot start without it")
        return warnings

    def changed(self) -> None:
        for watcher in self.watchers:
            watcher()

    async def reload(self, names: Iterable[str] | None = None, *, force: bool = False) -> Reloaded:
        """Start each that is not running, or whose entry file has changed.

        Without `names`, that is every folder, apart from those that wait to be asked.
        """
        if names is None:
            folders = self._home.plugins.iterdir()
            found = [path.name for path in folders if path.is_dir() and path.name[0] != "."]
            names = [name for name in found if not self._waits_to_be_asked(self.add(name))]
        outcome = Reloaded([], [], {}, {})
        waves, cyclic = self._in_waves(self._with_required(sorted(names)))
        for wave in (cyclic, *waves):
            await asyncio.gather(*(self._refresh(self.slots[n], force, outcome) for n in wave))
        return outcome

    async def start_required(self, names: Iterable[str]) -> None:
        """Start those that are installed and down. What requires them reports any failure."""
        installed = set(names).intersection(os.listdir(self._home.plugins))
        await self.reload(name for name in installed if not self.add(name).process)

    async def start_waiting(self) -> None:
        """Start the plugins whose requirements have been met since they last tried."""
        if ready := [name for name, slot in self.slots.items() if self._is_met(slot)]:
            for name in ready:
                self.slots[name].forget_failure()
            await self.take_up(ready)

    async def set_enabled(self, name: str, enabled: bool) -> None:
        """Start or stop a plugin, now and at every later start of the runtime."""

        def edit(config: Json) -> None:
            others = [other for other in config.get("disabled_plugins") or () if other != name]
            config["disabled_plugins"] = others if enabled else [*others, name]

        record = self._versions.record(self.slot(name).name)
        self._versions.save(name, msgspec.structs.replace(record, enabled=enabled))
        self._home.edit_config(edit)
        self._disabled = self._disabled - {name} if enabled else self._disabled | {name}
        self._settings.reread("config")
        if failed := (await self.reload([name])).failed:
            raise StartError("\n".join(failed.values()))
        await self.start_waiting()

    def _follow_disabled(self) -> None:
        disabled = set(self._settings.config.disabled_plugins)
        changed = [self.slots[name] for name in disabled ^ self._disabled if name in self.slots]
        self._disabled = disabled
        if names := [slot.name for slot in changed if not self._waits_to_be_asked(slot)]:
            self.tasks.start(self.take_up(names))

    async def take_up(self, names: list[str] | None = None, *, force: bool = False) -> bool:
        """As `reload`, but a failure goes to the journal. Tells whether there was none."""
        failed = (await self.reload(names, force=force)).failed
        for name, problem in failed.items():
            self.journal.record("error", name, problem)
        await self.start_waiting()
        return not failed

    def _waits_to_be_asked(self, slot: Slot) -> bool:
        with suppress(HmapError, OSError):  # Starting it will report the problem.
            return not (slot.process or self.should_run(slot.name, slot.manifest()))
        return False

    def _is_met(self, slot: Slot) -> bool:
        if slot.lacks_plugin:
            with suppress(HmapError, OSError):
                self.check_requirements(slot.name)
                return True
        return False

    def _with_required(self, names: list[str]) -> list[str]:
        """These, and the stopped ones that they rely on."""
        for name in names:
            if needs := self._requirements(self.add(name).name):
                installed = needs.keys() & os.listdir(self._home.plugins)
                names += [n for n in installed if n not in names and not self.add(n).process]
        return names

    def _in_waves(self, names: Iterable[str]) -> tuple[list[list[str]], dict[str, str]]:
        return ordering.in_waves({name: self._requirements(name) for name in names})

    def _requirements(self, name: str) -> dict[str, str]:
        with suppress(HmapError, OSError):  # Starting it will report the problem.
            return ordering.requirements(self._home.plugins / name)
        return {}

    async def _refresh(self, slot: Slot, force: bool, outcome: Reloaded) -> None:
        try:
            may_stay = slot.process and not (force or slot.load_error)
            if self.is_disabled(slot.name) or not self.starts_plugins:
                await slot.stop(self.last_drain_seconds)
            elif may_stay and await slot.entry_hash() == slot.loaded_hash:
                outcome.unchanged.append(slot.name)
            else:
                await self._start_anew(slot)
                if (state := self.state(slot.name)).works:
                    outcome.reloaded.append(slot.name)
                else:
                    outcome.waiting[slot.name] = state.reason
        except (HmapError, OSError) as error:
            outcome.failed[slot.name] = str(error)

    async def _start_anew(self, slot: Slot) -> None:
        async with slot.stopped() as was_running:
            await self.start(slot, was_running=was_running)
            if slot.live_process:
                await self._fallback.remember(slot)

    async def start(self, slot: Slot, *, was_running: bool = False) -> None:
        """As `slot.start`, but if the code is new or edited and fails, go back to what ran."""
        try:
            await slot.start()
        except RequirementError:
            raise
        except StartError as error:
            if not await self._fallback.fall_back(slot, was_running=was_running):
                raise
            raise self.undone(slot, error) from None

    def undone(self, slot: Slot, error: StartError) -> UndoneError:
        slot.last_error = error.message
        fate = "is running" if self.state(slot.name).works and not self.ends_soon else "was kept"
        hint = f"The previous version {fate}.\n{error.hint}"
        return UndoneError(error.message, hint=hint.strip())

    async def stop(self) -> None:
        """A plugin stops before those that it requires, since it may call them as it does."""
        slots = self.slots
        waves, cyclic = self._in_waves(slots)
        for wave in (cyclic, *reversed(waves)):
            await asyncio.gather(*(slots[name].stop(self.last_drain_seconds) for name in wave))
        await self.tasks.cancel()

    def owner(self, tool: str) -> Slot:
        for slot in self.slots.values():
            if slot.process and tool in slot.process.offers.tools:
                return slot
        known = [name for slot in self.slots.values() for name in slot.offers.tools]
        states = map(self.state, self.slots)
        reasons = [state.reason for state in states if not (state.works or state.is_off)]
        hint = "\n".join([f"Tools: {', '.join(known) or 'none'}", *reasons])
        raise NotFoundError(f"there is no tool {tool!r}", hint=hint)

    async def call_tool(self, name: str, arguments: Any) -> Any:
        slot = self.owner(name)
        process = slot.ready_now() or await slot.ready()
        for watcher in self.call_watchers:
            watcher(process)
        return await process.call_tool(name, arguments)

    def publish(
        self, kind: EventType, source: str, payload: Json, excluded: Container[str] = ()
    ) -> None:
        event = {"type": kind, "source": source, "payload": payload, "timestamp": int(clock.now())}
        for slot in self.slots.values():
            is_wanted = kind in slot.offers.events and slot.name not in excluded
            if is_wanted and (process := slot.live_process):
                process.memory.publish(kind, codec.dumps(event))

    def status(self, name: str = "") -> Json:
        if name:
            status = self.slot(name).status(disabled=self.is_disabled(name))
            for source in self.status_sources:
                status |= source(name)
            problems = Review(self._settings, name).problems()
            return status | self.state(name).record() | {"setting_problems": problems}
        return self.summary([self.status(name) for name in self.slots])

    def summary(self, records: list[Json]) -> Json:
        """The home's status, given that of each plugin."""
        well = ("running", "stopped", "disabled")
        return {
            "with_snapshots": True,
            "total": len(records),
            "loaded": sum(record["loaded"] for record in records),
            "dead": sum(record["loaded"] and not record["alive"] for record in records),
            "unhealthy": sum(r["state"] not in well or r["crash_count"] > 0 for r in records),
            "plugins": records,
            "warnings": [warning for source in self.warning_sources for warning in source()],
        }

    def describe(self, name: str) -> Json:
        """The manifest, with the state of the process."""
        slot = self.slot(name)
        status = slot.status(disabled=self.is_disabled(name))
        record = Manifest(name, "", "")._asdict()
        with suppress(HmapError, OSError):
            record = slot.manifest()._asdict() | {"requires": self._requirements(name)}
            known = self._versions.record(name)
            record |= {"signer": known.signer, "index": known.index}
            record |= {"pinned": known.pinned == record["version"], "rejected": known.rejected}
            if source := known.source:
                record |= {
                    "source": source.summary(),
                    "index": source.index,
                    "pinned": source.pinned,
                }
            previous = None if self._home.is_temporary else known.previous
            record["previous_version"] = previous and previous.version
            if previous and previous.source:
                record["previous_source"] = previous.source.summary()
        record |= {key: status[key] for key in ("name", "loaded", "alive", "disabled", "channel")}
        optional = ("pid", "crash_count", "waiting_for")
        record |= self.state(name).record()
        return record | {key: status[key] for key in optional if status[key]}

    async def restart(self, name: str) -> Json:
        if self.is_disabled(self.slot(name).name):
            raise StartError(f"{name} is disabled")
        if not self.starts_plugins:
            return {"status": "stopped", "name": name, "runtime": self.status(name)}
        await self._start_anew(self.slot(name))
        await self.start_waiting()
        return {"status": "restarted", "name": name, "runtime": self.status(name)}

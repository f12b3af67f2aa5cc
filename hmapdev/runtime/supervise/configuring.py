"""The owner's side of settings: show them, change them, and start plugins that waited for one."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from hmapdev.base.errors import HmapError
from hmapdev.runtime.errors import CallError, StartError, UnavailableError, UndoneError
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.home.room import require_room
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.settings.file_warnings import config_warnings
from hmapdev.runtime.settings.review import Change, InvalidSettingsError, Review
from hmapdev.runtime.settings.store import Settings
from hmapdev.runtime.supervise.slot import Slot
from hmapdev.runtime.supervise.supervisor import Supervisor
from homeagent.wire import extensions as x
from homeagent.wire.dotted import is_within
from homeagent.wire.frames import Json


class Configurer:
    def __init__(
        self, home: Home, settings: Settings, supervisor: Supervisor, journal: Journal
    ) -> None:
        self._home = home
        self._settings = settings
        self._supervisor = supervisor
        self._journal = journal
        self._starts: set[asyncio.Task[bool]] = set()
        self._changing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._files = settings.config, settings.secrets
        settings.watchers.append(self._follow_required)

    def describe(self, name: str) -> Json:
        """Each setting, and the plugin's state. No secret is in it."""
        state = self._supervisor.state(name)
        return state.record() | {
            "name": name,
            "running": state.works,
            "waiting_for": [] if state.works else self._settings.missing(name),
            "last_error": "" if state.is_off else state.reason,
            "ignores_case": self._settings.ignores_case(name),
            "settings": Review(self._settings, name).records(),
        }

    async def change(self, name: str, change: Change, *, restart: bool = True) -> Json:
        """Store all of the values or none, once they have passed every check."""
        slot = self._supervisor.slot(name)
        if change.values:
            await self._supervisor.tasks.finish(self._change(slot, change, restart))
        return self.describe(name)

    async def _change(self, slot: Slot, change: Change, restart: bool) -> None:
        async with self._changing[slot.name]:
            change, layers = Review(self._settings, slot.name).checked(change)
            if faults := await self._refused_by_plugin(slot, change, layers):
                raise InvalidSettingsError(slot.name, faults)
            if restart or self._settings.reads_only_at_start(slot.name):
                await self._restart_with(slot, change)
            else:
                self._settings.update(slot.name, change.values, secret=change.secret)
        await self.settled()
        await self._supervisor.start_waiting()

    async def _refused_by_plugin(self, slot: Slot, change: Change, layers: Json) -> dict[str, str]:
        """A fault that was there before does not count, so that faults can be mended one by one."""
        name, settings = slot.name, self._settings
        if not any(each.x_checked for each in settings.definitions(name).values()):
            return {}
        # Its validators may quote them.
        proposed = [each.secrets for each in settings.resolve(name, layers).values()]
        self._journal.hide([proposed, *map(change.values.get, change.secret)], under=f"new:{name}")
        try:
            async with slot.loaded() as process:
                check = x.CHECK_SETTINGS.name
                before = await process.call_extension(check, settings.layers(name), process.timeout)
                after = await process.call_extension(check, layers, process.timeout)
        except HmapError as error:
            is_answer = isinstance(error, CallError) and not isinstance(error, UnavailableError)
            if is_answer and self._supervisor.state(name).works:
                problem = f"{name} could not start again: {self._journal.redact(error.message)}"
                raise StartError(problem, hint="Nothing was changed.") from None
            return {}  # It cannot be asked, and the change may be the cure.
        faults = {}
        for place, problem in after.items():
            key = next((key for key in change.values if is_within(place, key)), "")
            if change.values.get(key) is not None or before.get(place) != problem:
                key = key or next(reversed(change.values))
                text = problem if is_within(key, place) or not place else f"{place}: {problem}"
                faults[key] = f"is refused by the plugin: {self._journal.redact(text)}"
        return faults

    async def _restart_with(self, slot: Slot, change: Change) -> None:
        name, settings = slot.name, self._settings
        state = self._supervisor.state(name)
        if state.works:
            self._supervisor.check_requirements(name)
            require_room(self._home.path)
        async with slot.stopped():
            stored, overrides = settings.snapshot(name), dict(settings.overrides.get(name, {}))
            try:
                settings.update(name, change.values, secret=change.secret)
            except (HmapError, OSError):
                if state.works:
                    with suppress(StartError):
                        await slot.start()
                raise
            try:
                if state.works:
                    await slot.start()
                elif not state.is_off:
                    await self._supervisor.start(slot)
            except UndoneError:
                raise
            except StartError as error:
                # One that was down may need further changes, and its state has the error.
                if state.works:
                    settings.overrides[name] = overrides
                    settings.restore(name, stored)
                    with suppress(StartError):
                        await slot.start()
                    hint = f"The old values are back.\n{self._supervisor.state(name).reason}"
                    raise StartError(error.message, hint=hint.strip()) from None

    def warn_of_files(self) -> None:
        """Say what in the home's two JSON files does nothing."""
        files = self._settings.config, self._settings.secrets
        for warning in config_warnings(self._home, *files, self._supervisor.slots):
            self._journal.record("warning", "", warning)

    def warn_of_values(self) -> None:
        """Say which settings have become wrong. A plugin's start does this for its own."""
        for name in self._supervisor.slots:
            for problem in Review(self._settings, name).problems():
                self._journal.record("warning", name, problem)

    async def settled(self) -> None:
        """Wait for the plugins that a change of settings has set off."""
        await asyncio.gather(*self._starts)

    def _follow_required(self) -> None:
        """Restart each that has got a value that it waited for, or lost one from a file."""
        before, self._files = self._files, (self._settings.config, self._settings.secrets)
        missing, supervisor = self._settings.missing, self._supervisor
        were_edited = before != self._files
        for name, slot in supervisor.slots.items():
            has_lost = were_edited and slot.live_process and missing(name)
            if has_lost or (slot.waiting_for and slot.waiting_for != missing(name)):
                slot.forget_failure()
                start = supervisor.tasks.start(supervisor.take_up([name], force=True))
                self._starts.add(start)
                start.add_done_callback(self._starts.discard)

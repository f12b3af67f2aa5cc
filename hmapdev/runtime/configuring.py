"""The owner's side of settings: show them, change them, and start plugins that waited for one."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from hmapdev.runtime.config_review import config_warnings
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.home import Home
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.services.setting_review import Review
from hmapdev.runtime.services.settings import Settings
from hmapdev.runtime.slot import Slot
from hmapdev.runtime.supervisor import Supervisor
from homeagent.wire.frames import Json


class Configurer:
    def __init__(
        self, home: Home, settings: Settings, supervisor: Supervisor, journal: Journal
    ) -> None:
        self._home = home
        self._settings = settings
        self._supervisor = supervisor
        self._journal = journal
        self._starts: set[asyncio.Task[None]] = set()
        settings.watchers.append(self._start_satisfied)

    def describe(self, name: str) -> Json:
        """Each setting, and the plugin's state. No secret is in it."""
        state, review = self._supervisor.state(name), Review(self._settings, name)
        return state.record() | {
            "name": name,
            "running": state.works,
            "waiting_for": [] if state.works else review.missing(),
            "last_error": "" if state.is_off else state.reason,
            "settings": review.records(),
        }

    async def change(self, name: str, values: Json, secret: Collection[str] = ()) -> Json:
        """Store all of the values or none, and restart the plugin with them. None removes one."""
        slot = self._supervisor.slot(name)
        checked = Review(self._settings, name).checked(values)
        if checked:
            # Only a task of ours is sure to finish what it begins, if the caller goes away.
            await asyncio.shield(self._supervisor.tasks.start(self._apply(slot, checked, secret)))
            await self._supervisor.start_waiting()
        return self.describe(name)

    async def _apply(self, slot: Slot, values: Json, secret: Collection[str]) -> None:
        state = self._supervisor.state(slot.name)
        async with slot.stopped():
            before = self._settings.snapshot(slot.name)
            self._settings.update(slot.name, values, secret=secret)
            try:
                if not state.is_off:
                    await slot.start()
            except StartError as error:
                # One that was down may need further changes, and its status has the error.
                if state.works:
                    self._settings.restore(slot.name, before)
                    with suppress(StartError):
                        await slot.start()
                    raise StartError(error.message, hint="The old values are back.") from None

    def warn_of_files(self) -> None:
        """Say what in the home's two JSON files does nothing."""
        for warning in config_warnings(self._home, self._supervisor.slots):
            self._journal.record("warning", "", warning)

    def warn_of_values(self) -> None:
        """Say which settings have become wrong. A plugin's start does this for its own."""
        for name in self._supervisor.slots:
            for problem in Review(self._settings, name).problems():
                self._journal.record("warning", name, problem)

    async def settled(self) -> None:
        """Wait for the plugins that a change of settings has set off."""
        await asyncio.gather(*self._starts)

    def _start_satisfied(self) -> None:
        for slot in self._supervisor.slots.values():
            if slot.waiting_for and not Review(self._settings, slot.name).missing():
                slot.forget_failure()
                start = self._supervisor.tasks.start(self._supervisor.take_up([slot.name]))
                self._starts.add(start)
                start.add_done_callback(self._starts.discard)

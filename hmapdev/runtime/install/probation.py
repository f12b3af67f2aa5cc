"""Undo a new version that fails at its first start, whenever that is, or soon after it."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from hmapdev.base.errors import HmapError
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.home.shared_code import SharedCode
from hmapdev.runtime.home.snapshots import Phase, Snapshot, write_notes
from hmapdev.runtime.home.versions import Versions
from hmapdev.runtime.install.members import has_broken_upgrade
from hmapdev.runtime.install.switcher import Switcher
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.supervise.slot import Slot
from hmapdev.runtime.supervise.state import State
from hmapdev.runtime.supervise.supervisor import Supervisor
from hmapdev.runtime.tasks import finished_in_thread

PROBATION_SECONDS: float = 600
# A signal that ends the runtime may reach its plugins first, and that is no fault of theirs.
_GRACE_SECONDS = 0.5


class Probation:
    def __init__(
        self, switcher: Switcher, versions: Versions, shared_code: SharedCode, journal: Journal
    ) -> None:
        self._switcher = switcher
        self._versions = versions
        self._shared_code = shared_code
        self._journal = journal
        self._watched: set[str] = set()
        self._loaded: set[str] = set()

    async def before_load(self, slot: Slot) -> None:
        """What the owner has changed since the upgrade belongs in the snapshot."""
        self._watched.add(name := slot.name)
        if not self._switcher.is_switching(name):
            self._switcher.require_undone(name)
            await self._switcher.take_in(slot)
            if snapshot := self._snapshot(name):
                await self._prepare(name, snapshot)
            else:
                with suppress(HmapError, OSError):  # They only take room.
                    if (guard := self._switcher.guard(name)) and not guard.notes.guarded:
                        await self._switcher.retire_older(name)
        self._loaded.add(name)

    async def _prepare(self, name: str, snapshot: Snapshot) -> None:
        notes = snapshot.notes
        was_killed = notes.phase == "starting" and name not in self._loaded
        if was_killed and notes.version and not notes.is_set_aside:
            # It must not go on with data that it may have half migrated.
            raise StartError(f"{name} was killed during its first start")
        if notes.phase in ("new", "waiting"):
            notes = replace(await self._switcher.update(name, snapshot), phase="starting")
            await finished_in_thread(partial(write_notes, snapshot.path, notes, durable=True))

    async def remember(self, slot: Slot) -> None:
        await self._switcher.remember(slot)

    async def fall_back(self, slot: Slot, *, was_running: bool) -> bool:
        return (was_running and await self._switcher.undo_edits(slot)) or await self._undo(slot)

    def follow(self, supervisor: Supervisor) -> None:
        """Call this when a state may have changed."""
        for name in list(self._watched):
            if (slot := supervisor.slots.get(name)) and slot.is_changing:
                continue
            if not (slot and (snapshot := self._snapshot(name))):
                self._watched.discard(name)
                continue
            state, phase = supervisor.state(name), snapshot.notes.phase
            if snapshot.notes.version and self._is_down(state, slot, snapshot):
                self._watched.discard(name)
                supervisor.tasks.start(self._undo_if_down(supervisor, slot, snapshot))
            elif state.works and phase != "running":
                _enter(snapshot, "running")
            elif phase == "starting" and (state.is_off or state.name in ("waiting", "parked")):
                _enter(snapshot, "waiting")

    def _snapshot(self, name: str) -> Snapshot | None:
        """The way back, while the plugin is on probation."""
        with suppress(HmapError, OSError):  # A rollback will report the problem.
            if snapshot := self._switcher.guard(name):
                notes = snapshot.notes
                is_recent = time.time() - notes.running_since < PROBATION_SECONDS
                return snapshot if notes.phase != "running" or is_recent else None
        return None

    def _is_down(self, state: State, slot: Slot, snapshot: Snapshot) -> bool:
        """For good, and not because anybody stopped it."""
        if state.name == "unhealthy" and (old := snapshot.notes.version):
            return has_broken_upgrade(slot, old.source, self._versions.record(slot.name).source)
        return state.name == "failed" or (state.name == "stopped" and slot.has_quit)

    async def _undo_if_down(self, supervisor: Supervisor, slot: Slot, snapshot: Snapshot) -> None:
        await asyncio.sleep(_GRACE_SECONDS)
        self._watched.add(slot.name)
        if slot.is_changing or slot.name not in supervisor.slots:
            return  # The end of that change has us look again.
        if self._is_down(state := supervisor.state(slot.name), slot, snapshot):
            reason = slot.last_error if slot.has_quit else state.reason
            async with slot.stopped():
                slot.failure = reason
                if self._snapshot(slot.name) == snapshot:
                    self._watched.discard(slot.name)  # If this fails, it is not tried for ever.
                    await self._undo(slot)
            await supervisor.start_waiting()

    async def _undo(self, slot: Slot) -> bool:
        snapshot = self._snapshot(slot.name)
        if not snapshot or snapshot.notes.phase == "new":
            return False
        previous, failed = snapshot.notes.version, slot.version()
        if not previous and snapshot.notes.phase == "running":
            return False
        slot.failure = reason = slot.failure or slot.load_error
        await slot.halt()
        async with self._shared_code.changing():
            if not previous:
                await self._switcher.reset(slot.name, snapshot)
                return False
            notes = await self._switcher.restore(slot, snapshot, has_failed=True)
        for note in (f"version {failed} failed, so what ran before is put back", *notes):
            self._journal.record("warning", slot.name, note)
        try:
            await slot.start()
        except StartError as error:
            self._journal.record("error", slot.name, str(error))
        slot.last_error = f"version {failed} was undone: {reason}"
        return True


def _enter(snapshot: Snapshot, phase: Phase) -> None:
    with suppress(OSError):  # On a full disk, the probation only lasts longer.
        notes = replace(snapshot.notes, phase=phase, running_since=time.time())
        write_notes(snapshot.path, notes, durable=False)

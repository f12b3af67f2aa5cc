"""Switch a stopped plugin to other code, keeping its files, data and settings."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hmapdev.base.errors import HmapError
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.home import local_files, snapshots, trees
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.home.mirror import Mirror
from hmapdev.runtime.home.snapshots import Notes, Phase, Snapshot, Snapshots
from hmapdev.runtime.home.versions import KeptVersion, PluginRecord, Versions
from hmapdev.runtime.install.copies import Copies, snapshot_of
from hmapdev.runtime.install.members import require_loaded
from hmapdev.runtime.install.transaction import Transaction, take_notes
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process.launcher import Launcher
from hmapdev.runtime.settings.store import Settings
from hmapdev.runtime.supervise.slot import Slot
from hmapdev.runtime.tasks import finished_in_thread
from homeagent.wire import dotted


class Switch(NamedTuple):
    new: Path
    record: PluginRecord
    start: bool
    is_rollback: bool = False
    project_files: Mapping[str, Path] | None = None
    must_load: Sequence[str] = ()


class Switcher:
    """The methods that change a plugin are called inside its slot's `stopped` block."""

    def __init__(
        self,
        home: Home,
        versions: Versions,
        settings: Settings,
        launcher: Launcher,
        journal: Journal,
    ) -> None:
        self._home = home
        self._versions = versions
        self._settings = settings
        self._launcher = launcher
        self._journal = journal
        self._snapshots = Snapshots(home)
        self._switching: set[str] = set()

    def is_switching(self, name: str) -> bool:
        return name in self._switching

    def require_undone(self, name: str, cause: object = "it failed earlier") -> None:
        """Whatever the plugin wrote from now on would be lost when the undoing is finished."""
        if (self._home.undo / name).exists():
            raise HmapError(
                f"a change to {name} could not be undone: {cause}",
                hint="Mend that and restart the runtime, which will finish undoing it.",
            )

    def snapshot(self, name: str) -> Snapshot | None:
        return self._snapshots.latest(name)

    def guard(self, name: str) -> Snapshot | None:
        """The snapshot, if it is from just before the current version."""
        snapshot = self._snapshots.latest(name, or_interim=True)
        return snapshot if snapshot and snapshot.guards(self._versions.record(name)) else None

    def is_untried(self, slot: Slot, new: KeptVersion | None) -> bool:
        """Whether `new` would replace no version that has run, and so can keep its way back."""
        if not slot.folder.exists():
            return True
        if not (guard := self.guard(slot.name)) or guard.notes.guarded:
            return False
        return guard.notes.phase != "running" and not guard.is_of(new)

    @asynccontextmanager
    async def copies(
        self, slot: Slot, new: KeptVersion, *, snapshot: bool = True
    ) -> AsyncIterator[Copies]:
        """Enter this while the plugin still runs."""
        async with self._home.scratch_folder() as scratch:
            make = partial(Copies, self._home, slot.name, scratch, has_snapshot=snapshot)
            copies = await finished_in_thread(make)
            if slot.live_process:
                is_new = not new.is_same(self._versions.record(slot.name).current)
                await finished_in_thread(partial(copies.prepare, with_data=is_new))
            yield copies

    async def switch(self, slot: Slot, to: Switch, copies: Copies) -> list[str]:
        """Make the folder `to.new` the plugin's, or raise and change nothing. Gives any warnings.

        If it `is_untried`, starting it is left to the caller.
        """
        name, record, old = slot.name, to.record, self._versions.record(slot.name)
        is_first, is_untried = not slot.folder.exists(), self.is_untried(slot, record.current)
        assert record.current
        is_new, kept_as = not record.current.is_same(old.current), None
        if is_new and not is_untried:
            is_reinstall, goes_back = old.is_reinstall(record.current), self._goes_back(name, to)
            if goes_back or not (copies.has_snapshot or is_reinstall):
                self._snapshots.keep(name)
            if copies.has_snapshot:
                guarded = record.current.code if is_reinstall or goes_back else ""
                phase: Phase = "starting" if to.start else "new"
                kept_as = Notes(version=old.current, guarded=guarded, phase=phase)
        if is_untried and not is_first:
            record = replace(record, previous=old.previous)
        notes = await finished_in_thread(copies.bring_files, to.new, to.project_files)
        change = Transaction(self._home, self._settings, name, copies.scratch)
        if kept_as:
            await finished_in_thread(copies.finish_data, change.draft)
        if is_first and any(
            (place / name).exists() for place in (self._home.data, self._home.removed)
        ):
            self._expect_snapshot(name, copies.scratch)
        self._switching.add(name)
        try:
            async with change.begun(kept_as):
                if to.start:
                    self._launcher.make_room(name, to.new, self._settings.config)
                await change.put("folder", to.new)
                await self._put_record(change, name, record)
                if is_first:
                    await change.put("removed", None)
                if is_new and not to.start:
                    self._settings.expect_other_definitions(name)
                if to.start and not is_untried:
                    await _start_or_halt(slot, to.must_load, has_snapshot=copies.has_snapshot)
        finally:
            self._switching.discard(name)
        notes += self._snapshots.retire(name, copies.scratch)
        for note in notes:
            self._journal.record("warning", name, note)
        return notes + (self.offer_of_data(name, record.current) if is_new else [])

    async def return_to(
        self, slot: Slot, record: PluginRecord, copies: Copies, *, start: bool
    ) -> list[str]:
        """Go to the kept code that `record` has as current, with today's files and data."""
        assert record.current
        code, new = self._versions.folder(slot.name, record.current), copies.scratch / "new"
        await finished_in_thread(lambda: trees.copy_all(code, new, trees.names(code)))
        return await self.switch(slot, Switch(new, record, start, is_rollback=True), copies)

    def offer_of_data(self, name: str, kept: KeptVersion | None) -> list[str]:
        snapshot = self.snapshot(name)
        if not (kept and snapshot and snapshot.is_of(kept)):
            return []
        return [
            "today's data and settings were kept, and this version may not be able to read them"
            f"\nTo return to those of {snapshot.date}: hmapdev plugins rollback {name} --with-data"
        ]

    async def restore(
        self, slot: Slot, snapshot: Snapshot, *, has_failed: bool = False
    ) -> list[str]:
        """Return to a snapshot and its code, and set aside what is there. Gives what to tell."""
        name = slot.name
        if snapshot.notes.phase == "new":
            snapshot = snapshot._replace(notes=await self.update(name, snapshot))
        record, kept = self._versions.record(name), snapshot.notes.version
        if kept and record.previous and kept.is_same(record.current):
            # After a plain rollback. Today's data has to be set aside with the code that made it.
            notes = replace(snapshot.notes, phase="running")
            snapshots.write_notes(snapshot.path, notes, durable=False)
            async with self.copies(slot, record.previous, snapshot=False) as copies:
                await self.return_to(slot, record.after(record.previous), copies, start=False)
            record = self._versions.record(name)
        aside = Notes(version=record.current, is_set_aside=True, phase="running")
        record = record.after(kept) if kept else record
        way = f"To bring those back: hmapdev plugins rollback {name} --with-data"
        if not has_failed:
            aside = replace(aside, guarded=kept.code if kept else "", phase="waiting")
        elif not snapshot.notes.is_set_aside:  # What a rollback returned to stays within reach.
            aside = replace(aside, has_failed=True)
            record = record if snapshot.is_interim else replace(record, previous=None)
            way = f"They are in {self._home.snapshots / name / snapshots.UNDONE}"
        async with self._home.scratch_folder() as scratch:
            change = Transaction(self._home, self._settings, name, scratch)
            await change.restore(snapshot, record, aside)
        await self.remember(slot)  # An older snapshot's code has been pruned.
        return [
            f"its data and settings are those of {snapshot.date}, and later ones are set aside"
            f"\n{way}"
        ]

    async def retire_older(self, name: str) -> None:
        """For when the current version has proved good."""
        async with self._home.scratch_folder() as scratch:
            self._snapshots.retire(name, scratch, keeping=1)

    async def reset(self, name: str, snapshot: Snapshot) -> None:
        """Undo the failed start of a first version, which stays installed."""
        async with self._home.scratch_folder() as scratch:
            change = Transaction(self._home, self._settings, name, scratch)
            await change.restore(snapshot, self._versions.record(name), None)
            self._expect_snapshot(name, scratch)

    async def update(self, name: str, snapshot: Snapshot) -> Notes:
        """Take a snapshot's settings again, and its files too if no new code has been loaded."""

        def copy() -> None:
            mirrors = snapshots.mirrors(self._home, name, snapshot.path)
            if not snapshot.notes.version:
                mirrors += [Mirror(self._home.plugins / name, snapshot.path / "folder")]
            for mirror in mirrors:
                mirror.finish()

        if snapshot.notes.is_set_aside:
            return snapshot.notes
        if snapshot.notes.phase == "new":
            with snapshot_of(name):
                await finished_in_thread(copy)
        return take_notes(self._settings, name, snapshot.notes)

    async def take_in(self, slot: Slot) -> None:
        """Treat another version that was put in the folder by hand as an upgrade."""
        name, record = slot.name, self._versions.record(slot.name)
        old = record.current
        if self._home.is_temporary or not old or slot.version() in ("", old.version):
            return

        def keep(draft: Path) -> None:
            code = self._versions.folder(name, old)
            trees.copy_all(code, draft / "folder", trees.names(code))
            with trees.copier(durable=True) as copy:
                local_files.carry_over(slot.folder, draft / "folder", copy)
            snapshots.write_notes(draft, Notes(version=old), durable=True)
            self._snapshots.add(name, draft)
            self._remember(slot)

        async with self._home.scratch_folder() as scratch:
            with snapshot_of(name):
                await finished_in_thread(keep, scratch / "draft")
            for note in self._snapshots.retire(name, scratch):
                self._journal.record("warning", name, note)

    async def undo_edits(self, slot: Slot) -> bool:
        """Start the code that last started, if the folder holds other code now."""
        with suppress(HmapError, OSError):
            record = self._versions.record(slot.name)
            code = await asyncio.to_thread(local_files.code_digest, slot.folder)
            if (kept := record.current) and kept.code != code and not self._home.is_temporary:
                await slot.halt()
                async with self.copies(slot, kept) as copies:
                    await self.return_to(slot, record, copies, start=True)
                return True
        return False

    async def remember(self, slot: Slot) -> None:
        """Keep a copy of the code in the folder, which may have been put there by hand."""
        if not self._home.is_temporary:
            try:
                await finished_in_thread(self._remember, slot)
            except (HmapError, OSError) as error:
                self._journal.record("warning", slot.name, f"no copy of it was kept: {error}")

    async def remove(self, slot: Slot) -> None:
        name = slot.name
        old = self._versions.record(name)
        record = PluginRecord(signer=old.signer, removed=slot.version(), removed_source=old.source)
        async with self._home.scratch_folder() as scratch:
            (kept := scratch / "kept").mkdir()
            for source in (self._home.removed / name, slot.folder):
                if source.exists():
                    await finished_in_thread(local_files.carry_over, source, kept, trees.link)
            self._snapshots.keep(name)
            change = Transaction(self._home, self._settings, name, scratch)
            async with change.begun():
                await change.put("folder", None)
                await change.put("removed", kept)
                await self._put_record(change, name, record)

    async def purge(self, slot: Slot) -> list[str]:
        """Gives any warnings."""
        folders = (self._home.plugins, self._home.data, self._home.private)
        links = filter(Path.is_symlink, (folder / slot.name for folder in folders))
        warnings = [f"{link} was a link, and what is in {link.resolve()} stays" for link in links]
        self._revoke_permissions(slot.name)
        async with self._home.scratch_folder(wait=True) as scratch:
            await Transaction(self._home, self._settings, slot.name, scratch).erase()
        return warnings

    def _revoke_permissions(self, name: str) -> None:
        """Its signer is about to be forgotten, so anyone's plugin of that name would get them."""
        config = self._settings.config
        for key in config.PERMISSIONS:
            if name in getattr(config, key):
                self._home.edit_config(partial(dotted.remove, path=[key, name]))
                self._settings.reread("config")

    async def _put_record(self, change: Transaction, name: str, record: PluginRecord) -> None:
        await change.put("record", None)
        await finished_in_thread(self._versions.save, name, record)

    def _goes_back(self, name: str, to: Switch) -> bool:
        """Going back and forth must not push out the data from before the upgrade."""
        snapshot = self.snapshot(name)
        if not snapshot or snapshot.notes.is_set_aside:
            return False
        has_run = to.is_rollback and snapshot.notes.phase == "running"
        return has_run or snapshot.is_of(to.record.current)

    def _expect_snapshot(self, name: str, scratch: Path) -> None:
        """An empty one, which is filled before the plugin's code is next loaded."""
        (empty := scratch / "expected").mkdir()
        snapshots.write_notes(empty, Notes(), durable=False)
        self._snapshots.add(name, empty)

    def _remember(self, slot: Slot) -> None:
        record = self._versions.record(slot.name)
        version, old = slot.version(), record.current
        source = old.source if old and old.version == version else None
        kept = self._versions.keep(slot.name, slot.folder, version, record.signer, source)
        if kept != record.current:
            is_edit = record.current is not None and record.current.version == kept.version
            edited = replace(record, current=kept)
            self._versions.save(slot.name, edited if is_edit else record.after(kept))
            self._versions.prune(slot.name)


async def _start_or_halt(slot: Slot, must_load: Sequence[str], *, has_snapshot: bool) -> None:
    try:
        await slot.start()
        require_loaded(slot, must_load)
    except StartError as error:
        await slot.halt()
        lost = "" if has_snapshot else "With no snapshot, what it wrote to its files stays."
        raise StartError(error.message, hint=f"{lost}\n{error.hint}".strip()) from None

"""Switch a stopped plugin to other code, keeping its files, data and settings."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.home import local_files, trees
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.home.versions import KeptVersion, PluginRecord, Versions
from hmapdev.runtime.install.transaction import Transaction
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process.launcher import Launcher
from hmapdev.runtime.settings.store import Settings
from hmapdev.runtime.supervise.slot import Slot
from hmapdev.runtime.tasks import finished_in_thread
from homeagent.wire import dotted

MAX_DATA_COPY = 256 << 20
_TOO_MUCH_DATA = (
    f"its data is over {MAX_DATA_COPY >> 20} MiB and was not copied, "
    "so what a failed start writes there cannot be undone"
)


class Switcher:
    """Each method takes a slot inside its `stopped` block."""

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

    async def switch(
        self,
        slot: Slot,
        new: Path,
        record: PluginRecord,
        *,
        start: bool,
        project_files: Mapping[str, Path] | None = None,
    ) -> list[str]:
        """Make the folder `new` the plugin's, or raise and change nothing. Gives any warnings.

        A first version that fails to start stays, since there is nothing better to go back to.
        """
        is_first = not slot.folder.exists()
        old = self._home.removed / slot.name if is_first else slot.folder
        notes = await finished_in_thread(self._bring_files, old, new, project_files)
        copy_data = start and await self._data_fits(slot.name)
        if start and not copy_data:
            notes.append(_TOO_MUCH_DATA)
        failure = None
        async with self._home.scratch_folder() as scratch:
            change = Transaction(self._home, self._settings, slot.name, scratch)
            async with change.begun(copy_data=copy_data):
                if start:
                    self._launcher.make_room(slot.name, new, self._settings.config)
                change.put("folder", new)
                await self._put_record(change, slot.name, record)
                if is_first:
                    change.put("removed", None)
                try:
                    if start:
                        await slot.start()
                except StartError as error:
                    if not is_first:
                        await slot.halt()
                        hint = error.hint if copy_data else _TOO_MUCH_DATA
                        raise StartError(error.message, hint=hint) from None
                    failure = error
        for note in notes:
            self._journal.record("warning", slot.name, note)
        if failure:
            raise failure
        return notes

    async def return_to(
        self, slot: Slot, kept: KeptVersion, record: PluginRecord, *, start: bool
    ) -> list[str]:
        async with self._home.scratch_folder() as scratch:
            code = self._versions.folder(slot.name, kept)
            await finished_in_thread(trees.copy_all, code, scratch / "new", trees.names(code))
            return await self.switch(slot, scratch / "new", record, start=start)

    async def fall_back(self, slot: Slot) -> bool:
        """Start the code that last started, if the folder holds other code now."""
        with suppress(HmapError, OSError):
            record = self._versions.record(slot.name)
            code = await asyncio.to_thread(local_files.code_digest, slot.folder)
            if record.current and record.current.code != code:
                await slot.halt()
                await self.return_to(slot, record.current, record, start=True)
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
        record = PluginRecord(signer=self._versions.record(name).signer)
        async with self._home.scratch_folder() as scratch:
            (kept := scratch / "kept").mkdir()
            for source in (self._home.removed / name, slot.folder):
                if source.exists():
                    await finished_in_thread(local_files.carry_over, source, kept, trees.link)
            change = Transaction(self._home, self._settings, name, scratch)
            async with change.begun(copy_data=False):
                change.put("folder", None)
                change.put("removed", kept)
                await self._put_record(change, name, record)

    async def purge(self, slot: Slot) -> None:
        self._revoke_permissions(slot.name)
        async with self._home.scratch_folder(wait=True) as scratch:
            change = Transaction(self._home, self._settings, slot.name, scratch)
            async with change.begun(copy_data=False):
                for place in ("folder", "private", "removed", "record"):
                    change.put(place, None)
                with suppress(OSError):  # On a disk of its own it cannot be moved, only emptied.
                    change.put("data", None)
                change.erase_settings()
        if (data := self._home.data / slot.name).exists():
            await finished_in_thread(trees.empty, data)

    def _revoke_permissions(self, name: str) -> None:
        """Its signer is about to be forgotten, so anyone's plugin of that name would get them."""
        config = self._settings.config
        for key in config.PERMISSIONS:
            if name in getattr(config, key):
                self._home.edit_config(partial(dotted.remove, path=[key, name]))
                self._settings.reread("config")

    async def _put_record(self, change: Transaction, name: str, record: PluginRecord) -> None:
        change.put("record", None)
        await finished_in_thread(self._versions.save, name, record)

    def _bring_files(
        self, old: Path, new: Path, project_files: Mapping[str, Path] | None
    ) -> list[str]:
        with trees.copier(durable=not self._home.is_temporary) as copy:
            notes = local_files.carry_over(old, new, copy) if old.exists() else []
        return notes + local_files.add(new, project_files, old)

    def _remember(self, slot: Slot) -> None:
        record = self._versions.record(slot.name)
        kept = self._versions.keep(slot.name, slot.folder, slot.version(), record.signer)
        if kept != record.current:
            is_edit = record.current is not None and record.current.version == kept.version
            edited = msgspec.structs.replace(record, current=kept)
            self._versions.save(slot.name, edited if is_edit else record.after(kept))
            self._versions.prune(slot.name)

    async def _data_fits(self, name: str) -> bool:
        data = self._home.data / name
        return not (data.is_dir() and await asyncio.to_thread(trees.is_larger, data, MAX_DATA_COPY))

"""Install, upgrade and remove plugins, so that a kill at any moment leaves one version whole.

An upgrade renames the plugin's folder to `.work/previous/NAME`, then the new one into its place.
`recover` puts the previous one back if the second rename never happened.
"""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.base.versions import version_order
from hmapdev.bundle.keys import PublicKey
from hmapdev.bundle.manifest import Manifest
from hmapdev.bundle.unpack import unpack
from hmapdev.runtime import local_files
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.home import Home
from hmapdev.runtime.services.settings import Settings
from hmapdev.runtime.slot import Slot
from hmapdev.runtime.supervisor import Supervisor


class AlreadyInstalledError(HmapError):
    def __init__(self, offered: Manifest, current: str) -> None:
        super().__init__(f"{offered.name} {current} is already installed")
        self.offered, self.current = offered, current


class Installed(NamedTuple):
    manifest: Manifest
    # None for a first install.
    previous_version: str | None

    @property
    def action(self) -> str:
        if self.previous_version is None:
            return "installed"
        old, new = version_order(self.previous_version), version_order(self.manifest.version)
        return "upgraded" if new > old else "downgraded" if new < old else "reinstalled"


class Installer:
    def __init__(self, home: Home, supervisor: Supervisor, settings: Settings) -> None:
        self.trusted: Sequence[PublicKey] = ()
        self._home = home
        self._supervisor = supervisor
        self._settings = settings
        self._previous = home.work / "previous"
        self._scratch = home.work / "scratch"
        self._turn = asyncio.Lock()

    def recover(self) -> None:
        """Finish or undo whatever a killed runtime was doing."""
        for folder in self._previous.glob("*"):
            if not (self._home.plugins / folder.name).exists():
                folder.rename(self._home.plugins / folder.name)
        for folder in (self._previous, self._scratch):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """A folder on the plugins' own disk, so that moving out of it is atomic."""
        return tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True)

    async def install(
        self,
        bundle: Path,
        *,
        overwrite: bool = True,
        start: bool = True,
        extra_files: Mapping[str, Path] = {},
    ) -> Installed:
        """A first version that fails to start stays, since it may only lack a setting."""
        async with self._own_scratch() as scratch:
            new = scratch / "new"
            manifest = await asyncio.to_thread(self._unpack, bundle, new)
            slot = self._supervisor.add(manifest.name)
            if slot.folder.exists() and not overwrite:
                raise AlreadyInstalledError(manifest, self._version(slot))
            async with slot.stopped():
                if slot.folder.exists():
                    installed = Installed(manifest, self._version(slot))
                    await self._upgrade(slot, new, extra_files, start)
                    return installed
                kept = self._home.removed / slot.name
                if kept.exists():
                    await asyncio.to_thread(local_files.carry_over, kept, new)
                self._add(slot, new, extra_files, kept)
                new.rename(slot.folder)
                if kept.exists():
                    kept.rename(new)
                if start:
                    await slot.start()
                return Installed(manifest, None)

    @asynccontextmanager
    async def _own_scratch(self) -> AsyncIterator[Path]:
        """Change one plugin at a time, and throw away what is left in the folder afterwards."""
        scratch = self.scratch()
        try:
            async with self._turn:
                yield Path(scratch.name)
        finally:
            await asyncio.to_thread(scratch.cleanup)

    async def remove(self, name: str, *, purge: bool = False) -> None:
        """Settings, data and local files stay, unless `purge` is given."""
        home = self._home
        async with self._own_scratch() as scratch, self._supervisor.slot(name).stopped():
            if purge:
                self._settings.erase(name)
            elif (home.plugins / name).exists():
                shutil.rmtree(kept := home.removed / name, ignore_errors=True)
                await asyncio.to_thread(local_files.carry_over, home.plugins / name, kept)
            for place in (home.plugins, home.spares, *([home.data, home.removed] if purge else [])):
                if os.path.lexists(place / name):
                    (place / name).rename(scratch / place.name)
            self._supervisor.forget(name)

    def _unpack(self, bundle: Path, folder: Path) -> Manifest:
        manifest = unpack(bundle, folder, trusted=self.trusted)
        local_files.record_shipped(folder)
        return manifest

    def _add(self, slot: Slot, new: Path, files: Mapping[str, Path], previous: Path) -> None:
        for name in local_files.add(new, files, previous):
            note = f"the project's file replaces the home's, which is now {slot.folder / name}"
            self._supervisor.journal.record("warning", slot.name, note)

    def _version(self, slot: Slot) -> str:
        return str(self._supervisor.describe(slot.name)["version"])

    async def _upgrade(
        self, slot: Slot, new: Path, extra_files: Mapping[str, Path], start: bool
    ) -> None:
        was_running, previous = slot.process is not None, self._previous / slot.name
        try:
            await asyncio.to_thread(local_files.carry_over, slot.folder, new)
            self._add(slot, new, extra_files, slot.folder)
            slot.folder.rename(previous)
            new.rename(slot.folder)
            if start:
                await slot.start()
        except (StartError, OSError) as error:
            if previous.exists():
                if slot.folder.exists():
                    slot.folder.rename(new)
                previous.rename(slot.folder)
            if was_running:
                await slot.start()
            slot.last_error = str(error)
            kept = "is running" if was_running else "was kept"
            raise StartError(str(error), hint=f"The previous version {kept}.") from None
        previous.rename(new)

"""Install, upgrade, roll back and remove plugins."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.base.versions import version_order
from hmapdev.bundle.manifest import Manifest
from hmapdev.bundle.source import Known, read_source
from hmapdev.bundle.unpack import unpack
from hmapdev.runtime.errors import StartError, UndoneError
from hmapdev.runtime.home import local_files, trees, trust
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.home.migration import Migration
from hmapdev.runtime.home.room import require_room
from hmapdev.runtime.home.shared_code import SharedCode
from hmapdev.runtime.home.snapshots import Snapshot
from hmapdev.runtime.home.versions import Versions
from hmapdev.runtime.install.arrivals import AlreadyInstalledError, Arrival, Unpacked
from hmapdev.runtime.install.members import must_load
from hmapdev.runtime.install.switcher import Switch, Switcher
from hmapdev.runtime.supervise import ordering
from hmapdev.runtime.supervise.slot import Slot
from hmapdev.runtime.supervise.supervisor import Supervisor
from hmapdev.runtime.tasks import finished_in_thread


class Installed(NamedTuple):
    manifest: Manifest
    previous_version: str | None
    """None for a first install."""
    warnings: list[str]

    @property
    def action(self) -> str:
        if self.previous_version is None:
            return "installed"
        old, new = version_order(self.previous_version), version_order(self.manifest.version)
        if new == old:
            return "reinstalled"
        return "upgraded" if new > old else "downgraded"


class Installer:
    def __init__(
        self,
        home: Home,
        versions: Versions,
        switcher: Switcher,
        supervisor: Supervisor,
        shared_code: SharedCode,
        migration: Migration,
    ) -> None:
        self._home = home
        self._versions = versions
        self._switcher = switcher
        self._supervisor = supervisor
        self._shared_code = shared_code
        self._migration = migration
        # While a backup holds this, no change begins.
        self.turnstile = asyncio.Lock()
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def install(self, arrival: Arrival) -> Installed:
        return (await self.install_all([arrival]))[0]

    async def install_all(self, arrivals: Sequence[Arrival]) -> list[Installed]:
        """Each is a change of its own, made after those that it requires. All are attempted."""
        async with self._shared_code.changing(), self._home.scratch_folder() as scratch:
            offered = [
                await self._unpack(arrival, scratch / str(number))
                for number, arrival in enumerate(arrivals)
            ]
            by_name = {each.manifest.name: each for each in offered}
            waves, cyclic = ordering.in_waves({n: each.requires for n, each in by_name.items()})
            if cyclic:
                raise StartError("\n".join(f"{n} cannot start: {why}" for n, why in cyclic.items()))
            outcomes: dict[str, Installed | BaseException] = {}
            for wave in waves:
                work = (self._install(by_name[name]) for name in wave)
                results = await asyncio.gather(*work, return_exceptions=True)
                outcomes.update(zip(wave, results, strict=True))
        await self._supervisor.start_waiting()
        installed = {n: each for n, each in outcomes.items() if isinstance(each, Installed)}
        _raise_any([each for each in outcomes.values() if isinstance(each, BaseException)])
        return [installed[each.manifest.name] for each in offered]

    async def roll_back(
        self, name: str, *, with_data: bool = False, snapshot: bool = True
    ) -> Installed:
        """Return to the previous version. Doing it twice returns to today's, and to its data."""
        async with self._shared_code.changing(), self._turns[self._supervisor.slot(name).name]:
            slot, held = self._supervisor.slot(name), self._switcher.snapshot(name)
            version, previous = slot.version(), self._versions.record(name).previous
            require_room(self._home.path)  # Once stopped, it might not start again.
            if with_data or (held and held.notes.is_set_aside and held.is_of(previous)):
                warnings = await self._restore(slot)
            else:
                warnings = await self._return(slot, snapshot)
        await self._supervisor.start_waiting()
        warnings += self._supervisor.left_wanting(name, slot.version())
        return Installed(slot.manifest(), version, warnings)

    async def _return(self, slot: Slot, snapshot: bool) -> list[str]:
        name, kept = slot.name, self._versions.record(slot.name).previous
        if not (kept and self._versions.folder(name, kept).exists()):
            raise HmapError(
                f"this home holds no earlier version of {name}", hint=self._other_ways(name)
            )
        trust.require_trusted_signer(self._home, f"{name} {kept.version}", kept.signer)
        manifest = slot.manifest(self._versions.folder(name, kept))
        try:
            async with (
                self._switcher.copies(slot, kept, snapshot=snapshot) as copies,
                self._changing(slot) as was_running,
            ):
                record = self._versions.record(name).after(kept)
                start = self._supervisor.should_run(name, manifest, asked=was_running)
                return await self._switcher.return_to(slot, record, copies, start=start)
        except UndoneError as error:
            error.hint = "\n".join([error.hint, *self._switcher.offer_of_data(name, kept)])
            raise

    def _other_ways(self, name: str) -> str:
        ways, record = [], self._versions.record(name)
        if (failed := record.rejected) and not record.previous:
            ways += [f"{failed} failed, and was undone. To try it again, install it again."]
        if (held := self._switcher.snapshot(name)) and held.notes.version:
            command = f"hmapdev plugins rollback {name} --with-data"
            ways += [f"To return to {held.notes.version.version} as on {held.date}: {command}"]
        return "\n".join(ways)

    async def _restore(self, slot: Slot) -> list[str]:
        name = slot.name
        failure: StartError | None = None
        held = self._snapshot_to_restore(name)
        async with self._changing(slot) as was_running:
            if self._snapshot_to_restore(name).path != held.path:
                raise HmapError(f"{name} has just been rolled back by itself")
            warnings = await self._switcher.restore(slot, self._snapshot_to_restore(name))
            try:
                if self._supervisor.should_run(name, slot.manifest(), asked=was_running):
                    await self._supervisor.start(slot)
            except UndoneError as error:
                failure = error
            except StartError as error:
                failure = StartError(error.message, hint="\n".join(warnings))
        if failure:
            raise failure
        return warnings

    def _snapshot_to_restore(self, name: str) -> Snapshot:
        if not (held := self._switcher.snapshot(name)):
            raise HmapError(f"this home holds no snapshot of {name}", hint=self._other_ways(name))
        if kept := held.notes.version:
            trust.require_trusted_signer(self._home, f"{name} {kept.version}", kept.signer)
        return held

    async def remove(self, name: str, *, purge: bool = False) -> list[str]:
        """Settings, data and local files stay, unless `purge` is given. Gives any warnings."""
        if not (purge and name in os.listdir(self._home.removed)):
            self._supervisor.slot(name)
        async with (
            self._shared_code.changing(),
            self._turns[name],
            self._changing(slot := self._supervisor.add(name), is_purge=purge),
        ):
            warnings = await (self._switcher.purge if purge else self._switcher.remove)(slot)
        return (warnings or []) + self._supervisor.left_wanting(name, None)

    def known(self) -> dict[str, Known]:
        """Of each plugin, and each that was removed and left its data."""
        found = {}
        for name in (*os.listdir(self._home.removed), *self._supervisor.slots):
            is_removed = name not in self._supervisor.slots
            found[name] = Known("", is_removed=is_removed)
            with suppress(HmapError):  # Changing that plugin will report the problem.
                found[name] = self._versions.record(name).known(is_removed=is_removed)
        return found

    async def _unpack(self, arrival: Arrival, folder: Path) -> Unpacked:
        manifest = await finished_in_thread(unpack, arrival.bundle, folder)
        signer = await finished_in_thread(trust.signer_of_folder, folder)
        trust.require_trusted_signer(self._home, manifest.name, signer)
        await finished_in_thread(local_files.record_shipped, folder)
        await self._migration.apply(manifest.name, folder)
        await finished_in_thread(self._shared_code.share, folder)
        requires = ordering.requirements(folder)
        source = read_source(folder) if arrival.from_source else None
        return Unpacked(arrival, folder, manifest, signer, requires, time.time_ns(), source)

    async def _install(self, new: Unpacked) -> Installed:
        async with self._turns[name := new.manifest.name]:
            slot = self._supervisor.add(name) if (self._home.plugins / name).exists() else None
            if slot and not new.arrival.overwrite:
                raise AlreadyInstalledError(new.manifest, slot.version())
            new.require_admissible(self._versions.record(name))
            await self._supervisor.start_required(new.requires)
            try:
                return await self._switch(self._supervisor.add(name), new)
            except UndoneError:
                with suppress(OSError):  # On a full disk, it is only tried again.
                    record = self._versions.record(name).having_left(
                        new.manifest.version, new.source
                    )
                    self._versions.save(name, record)
                raise

    async def _switch(self, slot: Slot, new: Unpacked) -> Installed:
        arrival, name = new.arrival, slot.name
        previous = slot.version() if slot.folder.exists() else None
        if previous is not None and not self._versions.record(name).current:
            await self._switcher.remember(slot)
        keep = partial(
            self._versions.keep, name, new.folder, new.manifest.version, new.signer, new.source
        )
        kept = await finished_in_thread(keep)
        modules = must_load(slot, self._versions.record(name).source, new.source)
        async with (
            self._switcher.copies(slot, kept, snapshot=arrival.snapshot) as copies,
            self._changing(slot) as was_running,
        ):
            if not (self._home.is_temporary or self._versions.folder(name, kept).exists()):
                await finished_in_thread(keep)  # A restart has pruned it meanwhile.
            wanted = self._supervisor.should_run(name, new.manifest, asked=was_running)
            start, is_first = wanted or arrival.force_start, not slot.folder.exists()
            record = new.noted_in(self._versions.record(name), is_first=is_first).after(kept)
            starts_later = start and self._switcher.is_untried(slot, kept)
            switch = Switch(
                new.folder, record, start, project_files=arrival.project_files, must_load=modules
            )
            warnings = await self._switcher.switch(slot, switch, copies)
        if starts_later:
            async with slot.stopped():
                try:
                    await self._supervisor.start(slot)
                except StartError as error:
                    error.installed = "" if isinstance(error, UndoneError) else name
                    raise
        warnings += self._supervisor.left_wanting(name, new.manifest.version)
        return Installed(new.manifest, previous, warnings)

    @asynccontextmanager
    async def _changing(self, slot: Slot, *, is_purge: bool = False) -> AsyncIterator[bool]:
        """Stop a plugin and tell whether it ran or waited. If the change fails, it does again."""
        async with self.turnstile:
            was_waiting = self._supervisor.state(slot.name).name == "waiting"
        async with slot.stopped() as had_process:
            was_running = had_process or was_waiting
            existed = slot.folder.exists()
            if is_purge:
                await finished_in_thread(trees.discard, self._home.undo / slot.name)
            self._switcher.require_undone(slot.name)
            try:
                yield was_running
            except (HmapError, OSError) as error:
                self._switcher.require_undone(slot.name, error)
                if was_running:
                    with suppress(StartError):
                        await slot.start()
                if existed and isinstance(error, StartError):
                    raise self._supervisor.undone(slot, error) from None
                raise
            finally:
                if not (self._home.undo / slot.name).exists():
                    await finished_in_thread(self._versions.prune, slot.name)
                if not slot.folder.exists():
                    self._supervisor.forget(slot.name)


def _raise_any(errors: list[BaseException]) -> None:
    """Several plugins that did not start are reported together."""
    for error in errors:
        if len(errors) == 1 or not isinstance(error, StartError):
            raise error
    if errors:
        undone = all(isinstance(error, UndoneError) for error in errors)
        raise (UndoneError if undone else StartError)("\n".join(map(str, errors)))

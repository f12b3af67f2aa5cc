"""Keep a running plugin in step with its project folder."""

import asyncio
import re
import time
from contextlib import aclosing, suppress
from pathlib import Path

from watchfiles import awatch

from hmapdev.base.errors import HmapError
from hmapdev.families.local import Snapshot, snapshot
from hmapdev.runtime.errors import RequirementError, StartError, UndoneError
from hmapdev.runtime.logs.journal import JournalEntry
from hmapdev.workbench.bench import Build, Workbench
from homeagent.wire.frames import Json

# How long the disk must be quiet for a save to count as finished.
_QUIET_MILLISECONDS = 15


class Watcher:
    _built: Snapshot

    def __init__(self, bench: Workbench, folder: Path, settings: Json) -> None:
        self._bench = bench
        self._folder = folder
        self._settings = settings
        self._runtime = bench.runtime
        self._place = ""
        # The plugin that the home has from this folder, and the one that the last save built.
        self._name = self._new_name = ""
        self._is_working = False

    async def update(self) -> None:
        """Build and reload. If that fails, say why and leave the last good version running."""
        start, journal = time.perf_counter(), self._runtime.journal
        self._built, self._place = await self._snapshot(), ""
        journal.watchers.append(self._note_place)
        try:
            await self._load()
        except (HmapError, OSError) as error:
            build = Build(time.time(), error=journal.redact(str(error)), place=self._place)
            journal.record("error", "", str(error))
        else:
            state = self._runtime.supervisor.state(self._name)
            build = Build(time.time(), self._name, waiting="" if state.works else state.reason)
            if state.works:
                elapsed = (time.perf_counter() - start) * 1e3
                journal.record("status", self._name, f"ready in {elapsed:.0f} ms")
            else:
                journal.record("status", "", state.reason)
        finally:
            journal.watchers.remove(self._note_place)
        self._bench.builds[self._folder], self._is_working = build, self._works()
        for path in self._bench.rewritten.pop(self._folder, ()):
            self._built.accept(path)

    async def _load(self) -> None:
        """A plugin that was renamed replaces its old self, unless it fails."""
        old = self._new_name = self._name
        try:
            with suppress(RequirementError):  # It is installed, and waits for that plugin.
                await self._bench.load([self._folder], self._settings, on_built=self._make_way)
        except (HmapError, OSError) as error:
            has_stayed = isinstance(error, StartError) and not isinstance(error, UndoneError)
            if not old and self._new_name in self._runtime.supervisor.slots:
                self._name = self._new_name
            elif old != self._new_name and old in self._runtime.supervisor.slots:
                if has_stayed:
                    await self._runtime.installer.remove(self._new_name)
                await self._runtime.supervisor.take_up([old])
            raise
        self._name = self._new_name
        if old != self._name and old in self._runtime.supervisor.slots:
            await self._runtime.installer.remove(old)
            self._runtime.journal.record("status", self._name, f"replaces {old}, whose data stays")

    async def _make_way(self, name: str) -> None:
        """Its old self holds its tools, commands and ports."""
        slots = self._runtime.supervisor.slots
        owner = self._runtime.launcher.sandbox.origins.get(name) if name in slots else None
        if owner and owner != self._folder.resolve():
            raise HmapError(f"{self._folder} and {owner} are both named {name}")
        self._new_name = name
        if name != self._name and self._name in slots:
            await slots[self._name].stop()

    def _works(self) -> bool:
        supervisor = self._runtime.supervisor
        return self._name in supervisor.slots and supervisor.state(self._name).works

    async def _follow_cure(self) -> None:
        """A setting or another plugin has come, and what was last said of this one is stale."""
        if not self._is_working and self._works():
            self._is_working = True
            if self._bench.builds[self._folder].error:
                await self.update()  # What runs may be older than the last save.
            else:
                self._bench.builds[self._folder] = Build(time.time(), self._name)
                self._runtime.journal.record("status", self._name, "ready")

    def _note_place(self, entry: JournalEntry) -> None:
        """A failed start prints a traceback. Its last frame in the project is where to look."""
        if 'File "' in entry.text:
            frame = rf'File "{re.escape(str(self._folder.resolve()))}/([^"]+)", line (\d+)'
            for file, line in re.findall(frame, self._bench.in_authors_terms(entry.text)):
                self._place = f"{file}:{line}"

    async def watch(self) -> None:
        while True:
            try:
                await self._watch(self._built.folders)
            except FileNotFoundError:  # A folder went away before it could be watched.
                await asyncio.sleep(0.5)
                await self._update_if_changed()

    async def _watch(self, folders: list[Path]) -> None:
        """Return when the set of folders changes. Ignored ones are never watched."""
        changes = awatch(
            *folders,
            recursive=False,
            watch_filter=None,
            step=_QUIET_MILLISECONDS,
            rust_timeout=250,
            yield_on_timeout=True,
        )
        # An edit may have come before the watch began.
        unchecked = True
        async with aclosing(changes):
            async for events in changes:
                await self._follow_cure()
                if events or unchecked:
                    unchecked = False
                    await self._update_if_changed()
                    if self._built.folders != folders:
                        return

    async def _update_if_changed(self) -> None:
        with suppress(OSError):
            now = await self._snapshot()
            if now.stamps != self._built.stamps:
                await self.update()
            else:
                self._built = now

    async def _snapshot(self) -> Snapshot:
        local_files = self._bench.local_files.get(self._folder, ())
        return await asyncio.to_thread(snapshot, self._folder, local_files)

"""Keep a running plugin in step with its project folder."""

import asyncio
import re
import time
from contextlib import aclosing, suppress
from pathlib import Path

from watchfiles import awatch

from hmapdev.base.errors import HmapError
from hmapdev.families.local import Snapshot, snapshot
from hmapdev.runtime.journal import JournalEntry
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
        self._place = ""

    async def update(self) -> None:
        """Build and reload. If that fails, say why and leave the last good version running."""
        self._built, start = self._snapshot(), time.perf_counter()
        journal = self._bench.runtime.journal
        self._place = ""
        journal.watchers.append(self._note_place)
        try:
            (name,) = await self._bench.load([self._folder], self._settings)
        except (HmapError, OSError) as error:
            build = Build(time.time(), error=journal.redact(str(error)), place=self._place)
            journal.record("error", "", str(error))
        else:
            build = Build(time.time(), name)
            journal.record("status", name, f"ready in {(time.perf_counter() - start) * 1e3:.0f} ms")
        finally:
            journal.watchers.remove(self._note_place)
        self._bench.builds[self._folder] = build
        for path in self._bench.rewritten.pop(self._folder, ()):
            self._built.accept(path)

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
                if events or unchecked:
                    unchecked = False
                    await self._update_if_changed()
                    if self._built.folders != folders:
                        return

    async def _update_if_changed(self) -> None:
        with suppress(OSError):
            now = self._snapshot()
            if now.stamps != self._built.stamps:
                await self.update()
            else:
                self._built = now

    def _snapshot(self) -> Snapshot:
        return snapshot(self._folder, self._bench.local_files.get(self._folder, ()))

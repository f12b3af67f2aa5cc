"""One installed plugin, across the processes that run it."""

import asyncio
import shutil
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Protocol

from hmapdev.base.digests import sha256_of
from hmapdev.base.errors import HmapError
from hmapdev.bundle.manifest import MANIFEST, Manifest, read_manifest
from hmapdev.runtime import local_files
from hmapdev.runtime.errors import StartError, UnavailableError
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.process.program import entry_file
from hmapdev.runtime.process.registrations import Registrations
from hmapdev.runtime.services.methods import serving
from hmapdev.runtime.tasks import Tasks
from homeagent.wire.frames import Json

RESTART_DELAYS: tuple[float, ...] = (1, 2, 3)
CRASH_MEMORY_SECONDS: float = 300
DRAIN_SECONDS = 65

_NOTHING = Registrations()


class Host(Protocol):
    journal: Journal
    tasks: Tasks

    def spawn(self, name: str, folder: Path, manifest: Manifest) -> PluginProcess: ...
    def changed(self) -> None: ...


class Slot:
    def __init__(self, name: str, folder: Path, spare: Path | None, host: Host) -> None:
        """`spare` is where to keep a copy of the last version that started."""
        self.name, self.folder = name, folder
        self.process: PluginProcess | None = None
        self.starting: PluginProcess | None = None
        self.loaded_hash = ""
        self.last_error = ""
        self._spare = spare
        self._host = host
        self._latest: PluginProcess | None = None
        self._crashes = 0
        self._last_crash = 0.0
        self._watcher: asyncio.Task[None] | None = None
        self._copying: asyncio.Task[None] | None = None
        self._changing = asyncio.Lock()
        self._open = asyncio.Event()
        self._open.set()

    @property
    def offers(self) -> Registrations:
        """During a reload these stay the old process's, so that calls wait and are not refused."""
        return self.process.offers if self.process else _NOTHING

    @property
    def crash_count(self) -> int:
        return self._crashes if time.monotonic() - self._last_crash < CRASH_MEMORY_SECONDS else 0

    def manifest(self, folder: Path | None = None) -> Manifest:
        folder = folder or self.folder
        return (
            read_manifest(folder) if (folder / MANIFEST).exists() else Manifest(self.name, "", "")
        )

    def entry_hash(self) -> str:
        return sha256_of(entry_file(self.folder, self.manifest()))

    def ready_now(self) -> PluginProcess | None:
        """Saves the cost of awaiting `ready`, on the paths that run for every call."""
        process = self.process
        return process if process and process.alive and self._open.is_set() else None

    async def ready(self) -> PluginProcess:
        """The process to call, once any reload is over."""
        while not self._open.is_set():
            # The reload is itself waiting for what the plugin has asked us to do.
            if (caller := serving.get()) and caller.name == self.name and caller.alive:
                return caller
            await self._open.wait()
        if not (self.process and self.process.alive):
            raise UnavailableError(f"{self.name} is not running: {self.last_error or 'stopped'}")
        return self.process

    @asynccontextmanager
    async def stopped(self, drain: float = DRAIN_SECONDS) -> AsyncIterator[None]:
        """Hold new calls, drain and stop the process, and let the block `start` another."""
        async with self._changing:
            self._open.clear()
            try:
                if self._watcher:
                    self._watcher.cancel()
                if self._copying:
                    await asyncio.wait([self._copying])
                if self.process:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self.process.link.drained(), drain)
                    await self.process.stop()
                self._crashes = 0
                yield
            finally:
                if self.process and not self.process.alive:
                    self.process = None
                self._open.set()
                self._host.changed()

    async def start(self) -> None:
        """Start from the plugin's folder. Call it inside `stopped`."""
        await self._launch(self.folder)
        self.last_error = ""
        self._watcher = self._host.tasks.start(self._watch())
        if self._spare:
            self._copying = self._host.tasks.start(asyncio.to_thread(self._copy_to, self._spare))

    async def restart(self) -> None:
        """Start anew. If the folder has been changed and no longer starts, run the spare."""
        async with self.stopped():
            was_running = self.process is not None
            try:
                await self.start()
            except StartError as error:
                if not (was_running and self._spare and self._spare.exists()):
                    raise
                await asyncio.to_thread(local_files.share, self.folder, self._spare)
                await self._launch(self._spare)
                self._watcher = self._host.tasks.start(self._watch())
                raise StartError(error.message, hint="The previous version is running.") from None

    async def _launch(self, folder: Path) -> None:
        try:
            entry_hash = self.entry_hash() if folder == self.folder else self.loaded_hash
            process = self._host.spawn(self.name, folder, self.manifest(folder))
            self._latest = self.starting = process
            await process.start()
        except (HmapError, OSError) as error:
            self.last_error = str(error)
            raise error if isinstance(error, StartError) else StartError(str(error)) from None
        finally:
            self.starting = None
        self.process, self.loaded_hash = process, entry_hash
        self._host.journal.record("status", self.name, f"started (pid {process.pid})")

    async def _watch(self) -> None:
        while process := self.process:
            await process.ended.wait()
            self.process, self.last_error = None, f"{self.name} {process.fate}"
            self._host.changed()
            if not process.crashed:
                self._host.journal.record("status", self.name, process.fate)
                return
            while not self.process and (delay := self._count_crash(process)) is not None:
                await asyncio.sleep(delay)
                async with self._changing:
                    with suppress(StartError):
                        await self._launch(process.folder)
            self._host.changed()

    def _count_crash(self, process: PluginProcess) -> float | None:
        """The wait before the next start, or None if there will not be one."""
        self._crashes, self._last_crash = self.crash_count + 1, time.monotonic()
        again = process.offers.auto_restart and self._crashes <= len(RESTART_DELAYS)
        delay = RESTART_DELAYS[self._crashes - 1] if again else None
        plan = f"restarting in {delay:g} s" if again else "not restarting"
        self._host.journal.record("error", self.name, f"{self.last_error}; {plan}")
        return delay

    def _copy_to(self, spare: Path) -> None:
        stamp = spare / ".entry-hash"
        with suppress(OSError):
            if stamp.read_text() == self.loaded_hash:
                return
        shutil.rmtree(spare, ignore_errors=True)
        try:
            shutil.copytree(self.folder, spare, symlinks=True)
            stamp.write_text(self.loaded_hash)
        except OSError:
            shutil.rmtree(spare, ignore_errors=True)

    def status(self, is_disabled: Callable[[str], bool]) -> Json:
        process = self.process if self.process and self.process.alive else None
        is_lua = not (self.folder / "plugin.bin").exists() and (self.folder / "main.lua").exists()
        return {
            "name": self.name,
            "loaded": bool(self.loaded_hash),
            "disabled": is_disabled(self.name),
            "builtin": False,
            "channel": "lua" if is_lua else "proc",
            "pid": process.pid if process else 0,
            "alive": process is not None,
            "crash_count": self.crash_count,
            "auto_restart": self._latest.offers.auto_restart if self._latest else True,
            "tools": list(self.offers.tools),
            "parked": self.offers.chat.get("parked", ""),
            "trouble": process.health.trouble if process else "",
            "last_error": self.last_error,
            "stderr": "\n".join(self._latest.log_tail) if self._latest else "",
        }

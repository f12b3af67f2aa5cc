"""Put projects and bundles into a runtime. The commands and the harness both start here."""

import asyncio
import filecmp
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hmapdev.base.errors import HmapError
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.errors import StartError
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    from hmapdev.bot.assembly import Bot
    from hmapdev.bot.local import LocalChat


class Workbench:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        # Each project's files that a local run has but its bundle does not.
        self.local_files: dict[Path, list[Path]] = {}
        self._sources: dict[str, str] = {}
        runtime.methods.load_extensions = lambda: self.bot

    @cached_property
    def bot(self) -> "Bot":
        """Loaded on first use, since most plugins never touch it."""
        from hmapdev.bot.assembly import Bot

        bot = Bot(self.runtime)
        self.runtime.layers.push_async_callback(bot.stop)
        return bot

    @cached_property
    def chat(self) -> "LocalChat":
        from hmapdev.bot.local import LocalChat

        return LocalChat(self.bot.inbox, self.bot.links, self.runtime.journal)

    async def load(self, plugins: Sequence[Path], settings: Json) -> list[str]:
        """Install and start them all, or raise. `settings` are for the first, and for this run."""
        names = [
            await self.install(plugin, {} if index else settings, start=False)
            for index, plugin in enumerate(plugins)
        ]
        if failed := (await self.runtime.supervisor.reload(names)).failed:
            raise StartError(self.in_authors_terms("\n".join(failed.values())))
        return names

    async def install(self, plugin: Path, settings: Json, *, start: bool) -> str:
        """Install a bundle, or what a project folder builds, and give the plugin's name."""
        installer = self.runtime.installer
        if not plugin.exists():
            raise HmapError(f"{plugin} does not exist", hint="Give a project folder or a .hmap.")
        if not plugin.is_dir():
            name = (await installer.install(plugin, start=start)).manifest.name
            self.runtime.launcher.sandbox.origins[name] = plugin.resolve()
            self.runtime.settings.overrides.setdefault(name, dict(settings))
            return name
        from hmapdev.families.local import build_for_host

        with installer.scratch() as scratch:
            built = await asyncio.to_thread(build_for_host, plugin, Path(scratch))
            for warning in built.warnings:
                self.runtime.journal.record("warning", built.name, str(warning))
            installed_code = self.runtime.home.plugins / built.name / built.code_root
            self._sources[f"{installed_code}/"] = f"{plugin.resolve()}/"
            self.local_files[plugin] = list(built.local_files.values())
            self.runtime.launcher.sandbox.origins[built.name] = plugin.resolve()
            self.runtime.settings.overrides.setdefault(built.name, dict(settings))
            await installer.install(built.path, start=start, extra_files=built.local_files)
        return built.name

    def in_authors_terms(self, text: str) -> str:
        """Name the project's code in place of its installed copy, and any other file alike."""
        for installed, source in self._sources.items():
            if found := re.search(rf"{re.escape(installed)}(?!\.hmap/)([^\s:'\"]*)", text):
                with suppress(OSError):
                    copies = installed + found[1], source + found[1]
                    if found[1].endswith((".py", ".lua")) or filecmp.cmp(*copies):
                        text = text.replace(installed, source)
        return text

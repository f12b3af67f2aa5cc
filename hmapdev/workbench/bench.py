"""Put projects and bundles into a runtime. The commands and the harness both start here."""

import filecmp
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.bundle.reader import open_bundle
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.install.arrivals import Arrival
from hmapdev.runtime.tasks import finished_in_thread
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    from hmapdev.bot.core import Bot
    from hmapdev.workbench.debugger import Debugger


class Build(NamedTuple):
    """How the last attempt to build and load a watched project ended."""

    time: float
    plugin: str = ""
    error: str = ""
    # `FILE:LINE` in the project, if the plugin failed with a traceback.
    place: str = ""
    # Why it does not run yet, though nothing is wrong with it.
    waiting: str = ""


class Workbench:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        # Each project's files that a local run has but its bundle does not.
        self.local_files: dict[Path, list[Path]] = {}
        # Those that its last build changed.
        self.rewritten: dict[Path, list[Path]] = {}
        self.builds: dict[Path, Build] = {}
        self.debugger: Debugger | None = None
        self._sources: dict[str, str] = {}
        runtime.methods.load_extensions = lambda: self.bot

    @cached_property
    def bot(self) -> "Bot":
        """Loaded on first use, since most plugins never touch it."""
        from hmapdev.bot.assembly import make_bot

        bot = make_bot(self.runtime)
        self.runtime.layers.push_async_callback(bot.stop)
        return bot

    async def load(
        self,
        plugins: Sequence[Path],
        settings: Json,
        *,
        force_start: bool = True,
        accept_signer: bool = False,
        on_built: Callable[[str], Awaitable[None]] | None = None,
    ) -> list[str]:
        """Install and start bundles, or what project folders build, and give their names.

        `settings` are for the first, and for this run. `on_built` gets each name in turn.
        """
        runtime, arrivals = self.runtime, []
        async with runtime.home.scratch_folder() as scratch:
            for number, plugin in enumerate(plugins):
                try:
                    name, arrival = await self._arrival(plugin, scratch / str(number))
                except HmapError as error:
                    if len(plugins) > 1 and plugin.is_dir():
                        error.message = f"in {plugin}: {error.message}"
                    raise
                if on_built:
                    await on_built(name)
                runtime.launcher.sandbox.origins[name] = plugin.resolve()
                runtime.settings.overrides.setdefault(name, {} if number else dict(settings))
                arrivals.append(
                    arrival._replace(force_start=force_start, accept_signer=accept_signer)
                )
            try:
                installed = await runtime.installer.install_all(arrivals)
            except StartError as error:
                raise type(error)(self.in_authors_terms(error.message), hint=error.hint) from None
        return [each.manifest.name for each in installed]

    async def start_installed(self, name: str, settings: Json) -> None:
        self.runtime.settings.overrides.setdefault(name, dict(settings))
        if self.debugger:
            self.debugger.offer_pdb(name)
        if failed := (await self.runtime.supervisor.reload([name])).failed:
            raise StartError("\n".join(failed.values()))

    async def _arrival(self, plugin: Path, outdir: Path) -> tuple[str, Arrival]:
        if not plugin.exists():
            raise HmapError(
                f"{plugin} does not exist",
                hint="Give a project folder, a .hmap, or the name of a plugin in the home.",
            )
        if not plugin.is_dir():
            with open_bundle(plugin) as bundle:
                name = bundle.manifest.name
            if self.debugger:
                await self.debugger.equip(name, plugin, self.runtime.home.plugins / name, None)
            return name, Arrival(plugin)
        from hmapdev.families.local import build_for_host

        built = await finished_in_thread(build_for_host, plugin, outdir)
        for warning in built.warnings:
            self.runtime.journal.record("warning", built.name, str(warning))
        installed_code = self.runtime.home.plugins / built.name / built.code_root
        self._sources[f"{installed_code}/"] = f"{plugin.resolve()}/"
        self.local_files[plugin] = list(built.local_files.values())
        self.rewritten[plugin] = built.rewritten
        if self.debugger:
            await self.debugger.equip(built.name, built.path, installed_code, plugin.resolve())
        return built.name, Arrival(built.path, project_files=built.local_files)

    def in_authors_terms(self, text: str) -> str:
        """Name the project's code in place of its installed copy, and any other file alike."""
        for installed, source in self._sources.items():
            if found := re.search(rf"{re.escape(installed)}(?!\.hmap/)([^\s:('\"]*)", text):
                with suppress(OSError):
                    copy, own = Path(installed + found[1]), Path(source + found[1])
                    if copy.suffix in (".py", ".lua") or _stands_for(own, copy):
                        text = text.replace(installed, source)
        return text


def _stands_for(own: Path, copy: Path) -> bool:
    """A reload that was undone leaves no copy of the file that failed, or an older one."""
    if own.is_file() and not (copy.exists() and copy.stat().st_mtime >= own.stat().st_mtime):
        return True
    return filecmp.cmp(own, copy)

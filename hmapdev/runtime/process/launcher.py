"""Start plugins' processes, each inside its sandbox, and from a warm parent where one will do."""

import asyncio
import filecmp
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from hmapdev.base.errors import HmapError
from hmapdev.base.locations import shipped
from hmapdev.bundle.manifest import Manifest, read_manifest
from hmapdev.runtime.config import Config
from hmapdev.runtime.home import Home
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.process.access import Access
from hmapdev.runtime.process.child import Child
from hmapdev.runtime.process.landlock import Rule
from hmapdev.runtime.process.patience import Patience
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.process.program import Preload, Program, program_of
from hmapdev.runtime.process.sandbox import Sandbox, bytecode_folder, make_cache_folder
from hmapdev.runtime.process.warm import FORKER, WarmParent
from homeagent.wire.frames import Json

COLD_VARIABLE = "HMAPDEV_COLD_START"

# Plugins share a parent only if they would import the same code in the same surroundings.
_Kin = tuple[Preload, bool, frozenset[tuple[str, str]]]


class Launcher:
    def __init__(
        self, home: Home, journal: Journal, serve: Callable[[PluginProcess, Json], None]
    ) -> None:
        self.sandbox = Sandbox(home, journal)
        self.patience = Patience()
        self._home = home
        self._journal = journal
        self._serve = serve
        self._parents: dict[_Kin, WarmParent] = {}
        self._expected: list[dict[str, Path]] = []
        # Those too that take no more requests, but still have children.
        self._living: set[Child] = set()

    def spawn(self, name: str, folder: Path, manifest: Manifest, config: Config) -> PluginProcess:
        program = program_of(folder, manifest, self._home.packages)
        access = self._access(name, folder, program, config)
        self.sandbox.prepare(name, config.sandbox.get(name, True))
        fork = None
        if program.preload and _can_fork():
            parent = self._parent(program.preload, access, config)
            fork = partial(parent.fork, program.script, access)

        def start(descriptors: Sequence[int]) -> Child:
            environment = access.inherited | access.own_variables
            return Child(program.command, folder, environment, descriptors, access.rules, fork)

        limits = config.plugin_execution.for_plugin(name)
        return PluginProcess(
            manifest, access, limits, self._journal, self.patience, self._serve, start
        )

    def warm_up(self, config: Config) -> None:
        """Start the installed plugins' parents now, so that they import while the runtime does."""
        warmed = set()
        for name, folder, program in self._forkable(config) if _can_fork() else ():
            if program.preload and program.preload not in warmed:
                with suppress(HmapError, OSError):
                    if read_manifest(folder).auto_start:
                        access = self._access(name, folder, program, config)
                        self._parent(program.preload, access, config)
                        warmed.add(program.preload)

    @contextmanager
    def expecting(self, folders: dict[str, Path]) -> Iterator[None]:
        """These are about to become plugins' folders, so one parent can be made for them all."""
        self._expected.append(folders)
        try:
            yield
        finally:
            self._expected.remove(folders)

    async def close(self) -> None:
        """Call once the plugins have stopped."""
        for parent in self._living:
            parent.kill()
        await asyncio.gather(*(parent.exited for parent in self._living))

    def _access(self, name: str, folder: Path, program: Program, config: Config) -> Access:
        return self.sandbox.access(name, folder, config.sandbox.get(name, True), program)

    def _parent(self, preload: Preload, access: Access, config: Config) -> WarmParent:
        kin = _kin(preload, access)
        if known := self._parents.get(kin):
            if known.can_serve(access.rules or ()):
                return known
            known.retire()
        # Only code with this digest ever writes here, so every home can trust what it finds.
        code = [Path(place).name for place in (Path(preload.sdk).parent, preload.libraries)]
        bytecode = bytecode_folder("warm parent", *code, preload.module)
        make_cache_folder(bytecode)
        rules = None
        if access.rules is not None:
            own = [Rule(FORKER, "read"), Rule(os.path.realpath(bytecode), "write")]
            rules = list(dict.fromkeys([*own, *access.rules, *self._rules_of_kin(kin, config)]))
        variables = access.inherited | {"HOMEAGENT_BYTECODE_DIR": str(bytecode)}
        self._parents[kin] = parent = WarmParent(preload, variables, rules)
        self._living.add(parent.process)
        parent.process.exited.add_done_callback(lambda _: self._living.remove(parent.process))
        return parent

    def _rules_of_kin(self, kin: _Kin, config: Config) -> Iterator[Rule]:
        preload = kin[0]
        if not preload.libraries and _is_our_own(preload.sdk):
            # It runs nothing that a stranger wrote, so it can be ready for plugins yet to come.
            yield from self.sandbox.all_plugins_rules()
        for name, folder, program in self._forkable(config):
            if program.preload == preload:
                with suppress(HmapError, OSError):
                    access = self._access(name, folder, program, config)
                    if _kin(preload, access) == kin:
                        yield from access.rules or ()

    def _forkable(self, config: Config) -> Iterator[tuple[str, Path, Program]]:
        """A plugin that has a problem is passed over, since starting it will report that."""
        folders = {folder.name: folder for folder in self._home.plugins.iterdir()}
        for expected in self._expected:
            folders |= {name: folder for name, folder in expected.items() if folder.exists()}
        for name, folder in folders.items():
            with suppress(HmapError, OSError):
                program = program_of(folder, read_manifest(folder), self._home.packages)
                if program.preload and name not in config.disabled_plugins:
                    yield name, folder, program


def _can_fork() -> bool:
    return sys.platform == "linux" and not os.environ.get(COLD_VARIABLE)


def _kin(preload: Preload, access: Access) -> _Kin:
    return preload, access.rules is None, frozenset(access.inherited.items())


@cache
def _is_our_own(sdk: str) -> bool:
    """Whether each file of this SDK is the one that came with hmapdev."""
    if sdk == os.path.realpath(shipped("sdk_store")):
        return True
    names = [
        os.path.relpath(os.path.join(top, name), sdk)
        for top, _, files in os.walk(sdk)
        for name in files
    ]
    same, _, _ = filecmp.cmpfiles(sdk, shipped("sdk_store"), names, shallow=False)
    return len(same) == len(names)

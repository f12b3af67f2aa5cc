"""Start plugins' processes, each inside its sandbox."""

from collections.abc import Callable, Sequence
from pathlib import Path

from hmapdev.bundle.manifest import Manifest
from hmapdev.runtime.config import Config
from hmapdev.runtime.home import Home
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.process.child import Child
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.process.program import program_of
from hmapdev.runtime.process.sandbox import Sandbox
from homeagent.wire.frames import Json


class Launcher:
    def __init__(
        self, home: Home, journal: Journal, serve: Callable[[PluginProcess, Json], None]
    ) -> None:
        self.sandbox = Sandbox(home, journal)
        self._journal = journal
        self._serve = serve

    def spawn(self, name: str, folder: Path, manifest: Manifest, config: Config) -> PluginProcess:
        program = program_of(folder, manifest)
        access = self.sandbox.access(name, folder, config.sandbox.get(name, True), program)
        self.sandbox.prepare(access)

        def start(descriptors: Sequence[int]) -> Child:
            environment = access.inherited | access.own_variables
            return Child(program.command, folder, environment, descriptors, access.rules)

        limits = config.plugin_execution.for_plugin(name)
        return PluginProcess(manifest, access, limits, self._journal, self._serve, start)

    async def close(self) -> None:
        """Call once the plugins have stopped."""

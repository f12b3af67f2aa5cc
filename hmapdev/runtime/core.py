"""The runtime, put together."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hmapdev.base import cache
from hmapdev.base.locations import scratch_for_programs
from hmapdev.runtime.errors import NotFoundError
from hmapdev.runtime.home import trees
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.home.migration import Migration
from hmapdev.runtime.home.room import keep_reserve
from hmapdev.runtime.home.shared_code import SharedCode
from hmapdev.runtime.home.turns import taking_turn
from hmapdev.runtime.home.versions import Versions
from hmapdev.runtime.install.installer import Installer
from hmapdev.runtime.install.probation import Probation
from hmapdev.runtime.install.recovery import recover
from hmapdev.runtime.install.switcher import Switcher
from hmapdev.runtime.logs.journal import Journal, JournalEntry
from hmapdev.runtime.logs.keeping import keeping_logs
from hmapdev.runtime.net.clients import Clients
from hmapdev.runtime.process.launcher import Launcher
from hmapdev.runtime.services.absent import AbsentServices
from hmapdev.runtime.services.database import Database
from hmapdev.runtime.services.methods import Methods
from hmapdev.runtime.settings.store import Settings
from hmapdev.runtime.settings.tables import SettingTables
from hmapdev.runtime.supervise.configuring import Configurer
from hmapdev.runtime.supervise.plugin_control import PluginControl
from hmapdev.runtime.supervise.registration import Registration
from hmapdev.runtime.supervise.restarts import follow_name_servers, follow_timezone
from hmapdev.runtime.supervise.supervisor import Supervisor
from hmapdev.runtime.tasks import log_failures

if TYPE_CHECKING:
    from hmapdev.runtime.agent.core import Agent
    from hmapdev.runtime.services.usage import Usage


class Runtime:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.is_short_of_room = False
        self.journal = Journal()
        # What was put in order at the opening, before anybody could watch the journal.
        self.recovered: list[JournalEntry] = []
        self.clients = Clients()
        self.methods = Methods(self.journal, load_more=lambda: self.agent)
        self.database = Database(home.database, is_temporary=home.is_temporary)
        self.settings = Settings(home, self.database, self.journal)
        self.launcher = Launcher(home, self.journal, self.methods.serve)
        versions = Versions(home)
        switcher = Switcher(home, versions, self.settings, self.launcher, self.journal)
        shared_code = SharedCode(home)
        self.migration = Migration(home, shared_code)
        probation = Probation(switcher, versions, shared_code, self.journal)
        self.supervisor = Supervisor(
            home, self.settings, self.launcher, self.journal, versions, probation, self.migration
        )
        self.supervisor.watchers.append(partial(probation.follow, self.supervisor))
        self.installer = Installer(
            home, versions, switcher, self.supervisor, shared_code, self.migration
        )
        self.configurer = Configurer(home, self.settings, self.supervisor, self.journal)
        follow_timezone(self.settings, self.launcher.sandbox, self.supervisor)
        self._agent: Agent | None = None
        self.methods.add(
            Registration(self.supervisor),
            PluginControl(self.supervisor),
            AbsentServices(),
            SettingTables(self.settings, self.database, home.data),
        )
        # What is built on the runtime closes here, while the plugins still run.
        self.layers = AsyncExitStack()

    @cached_property
    def usage(self) -> "Usage":
        from hmapdev.runtime.services.usage import Usage

        return Usage(self.database, lambda: self.settings.config.timezone)

    @property
    def agent(self) -> "Agent":
        """Loaded on first use, since trying a tool needs none of it."""
        if not self._agent:
            from hmapdev.runtime.agent.core import Agent
            from hmapdev.runtime.agent.injections import Injections
            from hmapdev.runtime.agent.models import Models
            from hmapdev.runtime.services.graph import GraphMemory, SocialGraph
            from hmapdev.runtime.services.texts import Texts

            models = Models(self.settings, self.clients, self.usage, self.journal)
            texts = Texts(self.database)
            self._agent = Agent(self.supervisor, models, texts)
            graphs = GraphMemory(self.database), SocialGraph(self.database)
            self.methods.add(models, texts, *graphs, Injections(self._agent))
        return self._agent

    async def call(self, tool: str, arguments: Any) -> Any:
        """Call any tool by hand, so that no stage runs around it."""
        try:
            return await self.supervisor.call_tool(tool, arguments)
        except NotFoundError:
            if own := self.agent.toolbox.everything().get(tool):
                return await own.run(arguments)
            raise

    async def close(self) -> None:
        await self.layers.aclose()
        if self._agent:
            await self._agent.stop()
        await self.supervisor.stop()
        await self.launcher.close()
        await self.clients.close()
        self.database.close()


@asynccontextmanager
async def open_runtime(
    folder: Path | None, *, starts_plugins: bool = True
) -> AsyncIterator[Runtime]:
    """A runtime with no plugin running yet. Without a folder, its home is temporary."""
    async with AsyncExitStack() as stack:
        temporary = folder is None
        if folder is None:
            folder = Path(tempfile.mkdtemp("-hmapdev", dir=scratch_for_programs()))
            stack.callback(trees.remove, folder)
        home = Home(folder, is_temporary=temporary)
        with taking_turn(folder) if starts_plugins else nullcontext():
            stack.enter_context(home.occupied())
        has_room = temporary or keep_reserve(home.work / "reserve")
        runtime = Runtime(home)
        runtime.is_short_of_room = not has_room
        runtime.supervisor.starts_plugins = starts_plugins
        log_failures(runtime.journal)
        if not temporary:
            stack.enter_context(keeping_logs(runtime.journal, home.logs))
        stack.callback(cache.prune)
        stack.push_async_callback(runtime.close)
        runtime.journal.watchers.append(runtime.recovered.append)
        await recover(home, runtime.settings, runtime.journal, runtime.migration)
        runtime.journal.watchers.remove(runtime.recovered.append)
        runtime.supervisor.tasks.keep(partial(follow_name_servers, runtime.supervisor))
        yield runtime

"""The agent with its models, memory and tools, put together."""

from hmapdev.runtime.agent.injections import Injections
from hmapdev.runtime.agent.models import Models
from hmapdev.runtime.agent.queue import Agent
from hmapdev.runtime.agent.toolbox import Toolbox
from hmapdev.runtime.agent.turn import World
from hmapdev.runtime.services.database import Database
from hmapdev.runtime.services.graph import GraphMemory, SocialGraph
from hmapdev.runtime.services.settings import Settings
from hmapdev.runtime.services.texts import Texts
from hmapdev.runtime.supervisor import Supervisor
from hmapdev.runtime.web import Clients


class Mind:
    def __init__(
        self, supervisor: Supervisor, settings: Settings, database: Database, clients: Clients
    ) -> None:
        self.models = Models(settings, clients, supervisor.journal)
        self.texts = Texts(database)
        self.toolbox = Toolbox(supervisor)
        self.agent = Agent(World(supervisor, self.models, self.texts), self.toolbox)
        # Those whose methods plugins can call.
        self.services = (
            self.models,
            self.texts,
            GraphMemory(database),
            SocialGraph(database),
            Injections(self.agent, supervisor.journal),
        )

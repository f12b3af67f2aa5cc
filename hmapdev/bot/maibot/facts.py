"""What plugins may learn about the bot as it is now, and how readily it talks."""

from typing import Annotated

from msgspec import Meta

from hmapdev.bot.plugins.directory import Directory
from hmapdev.bot.rules.admins import Admins
from hmapdev.runtime.agent.toolbox import Toolbox
from hmapdev.runtime.services.methods import method
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json


class Facts:
    def __init__(self, admins: Admins, directory: Directory, toolbox: Toolbox) -> None:
        self._admins = admins
        self._directory = directory
        self._toolbox = toolbox
        self._chances: dict[str, float] = {}

    @method("bot.admins")
    def admins(self) -> list[str]:
        return self._admins.names()

    @method("bot.plugins")
    def plugins(self) -> list[x.PluginInfo]:
        return self._directory.plugins()

    @method("bot.tools")
    def tools(self) -> list[Json]:
        offers = (tool.offer for tool in self._toolbox.of_plugins().values())
        return [
            {"name": offer.name, "description": offer.description, "parameters": offer.parameters}
            for offer in offers
        ]

    @method("bot.chance")
    def chance(self, session_id: str, value: Annotated[float, Meta(ge=0)] | None = None) -> float:
        """Read or set how likely the model is to answer in one chat."""
        if value is not None:
            self._chances[session_id] = value
        return self._chances.get(session_id, 1.0)

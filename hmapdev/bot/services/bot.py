"""What plugins may learn about the bot as it is now, and how readily it talks."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from hmapdev.runtime.services.methods import method
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    from hmapdev.bot.hub import Chat


class Bot:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat

    @method("bot.admins")
    def admins(self) -> list[str]:
        admins = map(str, self._chat.admins)
        return [admin if ":" in admin else f"qq:{admin}" for admin in admins]

    @method("bot.plugins")
    def plugins(self) -> list[x.PluginInfo]:
        return self._chat.plugins()

    @method("bot.tools")
    def tools(self) -> list[Json]:
        offers = (tool.offer for tool in self._chat.runtime.toolbox.of_plugins().values())
        return [
            {"name": offer.name, "description": offer.description, "parameters": offer.parameters}
            for offer in offers
        ]

    @method("bot.chance")
    def chance(self, session_id: str, value: Annotated[float, Meta(ge=0)] | None = None) -> float:
        """Read or set how likely the model is to answer in one chat."""
        if value is not None:
            self._chat.talk.chances[session_id] = value
        return self._chat.talk.chances.get(session_id, 1.0)

"""What a running plugin offers its users."""

from hmapdev.runtime.core import Runtime
from hmapdev.runtime.settings.review import Review
from homeagent.wire.extensions import Command
from homeagent.wire.frames import Json

_TOLD = ("key", "description", "default", "required", "secret")


async def offers_of(runtime: Runtime, name: str) -> Json:
    offers = (await runtime.supervisor.slot(name).ready()).offers
    settings = Review(runtime.settings, name).records()
    return {
        "tools": [
            {
                "name": tool.name,
                "description": tool.description,
                "arguments": list(tool.parameters.get("properties") or ()),
            }
            for tool in offers.tools.values()
        ],
        "commands": [_command(command) for command in offers.chat.get("commands", ())],
        "settings": [{key: each[key] for key in _TOLD} for each in settings if each["declared"]],
    }


def _command(command: Command) -> Json:
    if node := command.get("node"):
        return {"name": f"/{node['name']}", "description": node["help"]}
    return {"name": command.get("pattern", ""), "description": command.get("description", "")}

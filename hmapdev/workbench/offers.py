"""What a running plugin offers its users."""

from hmapdev.runtime.core import Runtime
from homeagent.wire.extensions import Command
from homeagent.wire.frames import Json


async def offers_of(runtime: Runtime, name: str) -> Json:
    offers = (await runtime.supervisor.slot(name).ready()).offers

    definitions = runtime.settings.definitions(name).values()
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
        "settings": [
            {
                "key": each.key,
                "description": each.description,
                "default": None if each.is_secret else each.default,
                "required": each.required,
                "secret": each.is_secret,
            }
            for each in definitions
        ],
    }


def _command(command: Command) -> Json:
    if node := command.get("node"):
        return {"name": f"/{node['name']}", "description": node["help"]}
    return {"name": command.get("pattern", ""), "description": command.get("description", "")}

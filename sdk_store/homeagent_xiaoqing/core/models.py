"""A plugin's view of its own plugin.json, which `hmapdev check` has already judged."""

from copy import deepcopy
from types import SimpleNamespace

from homeagent.wire.frames import Json

_PLUGIN: Json = {
    "schema_version": 1,
    "version": "0.0.0",
    "description": None,
    "author": None,
    "entry": "main.py",
    "concurrency": "parallel",
    "enabled": True,
}
_NODE: Json = {"examples": [], "invalid_examples": [], "effect": None}
_COMMAND: Json = _NODE | {
    "admin_only": False,
    "priority": 0,
    "usage": None,
    "permission": "public",
    "contexts": ["private", "group"],
}
_SUBCOMMAND: Json = _NODE | {"aliases": [], "match": "prefix", "permission": None, "contexts": None}


class _Model(SimpleNamespace):
    """Has the keys as attributes, and dumps them as a pydantic model would."""

    def model_dump(self) -> Json:
        fields = deepcopy(vars(self))
        for key in fields.keys() & {"commands", "subcommands"}:
            fields[key] = [each.model_dump() for each in fields[key]]
        return fields


class PluginManifest(_Model):
    @classmethod
    def model_validate(cls, manifest: Json) -> "PluginManifest":
        if not (isinstance(manifest, dict) and isinstance(manifest.get("name"), str)):
            raise ValueError("a manifest is an object with a name")
        commands = [_command(each, _COMMAND) for each in manifest.get("commands", ())]
        return cls(**_PLUGIN | manifest | {"commands": commands})


def _command(given: Json, defaults: Json) -> _Model:
    command = _Model(**deepcopy(defaults) | given)
    command.subcommands = [_command(each, _SUBCOMMAND) for each in given.get("subcommands", ())]
    if given.get("admin_only"):
        command.permission = "bot_admin"
    return command

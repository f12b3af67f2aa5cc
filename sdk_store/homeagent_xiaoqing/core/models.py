"""A plugin's view of its own commands, which `hmapdev check` has already judged."""

from copy import deepcopy
from types import SimpleNamespace
from typing import NamedTuple

from homeagent.wire.frames import Json


class _Command(SimpleNamespace):
    def model_dump(self) -> Json:
        """For `build_command_catalog_node`, which knows the defaults."""
        fields = deepcopy(vars(self))
        return fields | {"permission": "bot_admin"} if fields.get("admin_only") else fields


class PluginManifest(NamedTuple):
    name: str
    commands: list[_Command]

    @classmethod
    def model_validate(cls, manifest: Json) -> "PluginManifest":
        return cls(manifest["name"], [_Command(**each) for each in manifest.get("commands", ())])

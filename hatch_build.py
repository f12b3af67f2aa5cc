"""Ship `templates/` and `sdk_store/` inside the wheel."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SHIPPED = {
    "templates": "hmapdev/data/templates",
    "sdk_store": "hmapdev/data/sdk_store",
    "sdk_store/homeagent": "homeagent",
}


class ShipData(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An editable install reads the checkout, where a copy would shadow later edits.
        if version == "editable":
            return
        build_data["force_include"].update(
            {str(Path(self.root, source)): target for source, target in SHIPPED.items()}
        )

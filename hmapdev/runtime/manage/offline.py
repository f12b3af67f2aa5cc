"""The settings of a home that is not running."""

from pathlib import Path

import uvloop

from hmapdev.runtime import codec
from hmapdev.runtime.core import open_runtime
from hmapdev.runtime.settings.review import Change
from homeagent.wire.frames import Json


def configure(home: Path, name: str, change: Json | None = None) -> Json:
    """Answer as the management API would, from a runtime that starts no plugin."""

    async def answer() -> Json:
        async with open_runtime(home) as runtime:
            for folder in runtime.home.plugins.glob("[!.]*/"):
                runtime.supervisor.add(folder.name)
            wanted = codec.checked(change or {"values": {}}, Change, "the change")
            # A state's hint is for a runtime that runs.
            return await runtime.configurer.change(name, wanted) | {"hint": ""}

    return uvloop.run(answer())

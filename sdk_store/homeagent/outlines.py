"""Read the outline: what a builder has learnt of a framework's plugin, for its adapter."""

from pathlib import Path

from homeagent.wire import frames
from homeagent.wire.frames import Json


def read_outline(path: Path, known_format: int) -> Json:
    outline: Json = frames.loads(path.read_bytes())
    found = outline.pop("format", 1)
    if found != known_format:
        raise ValueError(
            f"{path.name} has format {found}, and this adapter reads format {known_format}. "
            "Build the plugin again with hmapdev's built-in SDK."
        )
    return outline

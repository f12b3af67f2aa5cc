"""Read the outline: what a builder has learnt of a framework's plugin, for its adapter."""

from collections.abc import Callable
from pathlib import Path

from homeagent.wire import frames
from homeagent.wire.frames import Json


def read_outline(path: Path, *migrations: Callable[[Json], None]) -> Json:
    """A home gives an old bundle today's adapter, so the outline may be of any earlier format.

    The first migration turns format 1 into format 2, and so on.
    """
    outline: Json = frames.loads(path.read_bytes())
    for migrate in migrations[outline.pop("format", 1) - 1 :]:
        migrate(outline)
    return outline

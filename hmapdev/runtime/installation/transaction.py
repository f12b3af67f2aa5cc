"""Change what a home holds for one plugin, wholly or not at all.

While `.work/undo/NAME` exists, the change is unfinished and that folder holds the way back: the
old settings, a copy of the data, and whatever was replaced. Renaming it into place begins the
change, and renaming it away commits. Undoing can be cut short and repeated, so the next runtime
finishes what a killed one left.
"""

import asyncio
import json
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

from hmapdev.base.documents import parse_versioned
from hmapdev.runtime.home import Home
from hmapdev.runtime.installation import trees
from hmapdev.runtime.services.settings import Settings

Place = Literal["folder", "data", "private", "removed", "record"]

FORMAT = 1
_NOTES = "notes.json"
_DATA_COPY = "data-copy"


class Transaction:
    def __init__(self, home: Home, settings: Settings, name: str, scratch: Path) -> None:
        """`scratch` takes what is thrown away."""
        self._name = name
        self._settings = settings
        self._scratch = scratch
        self._undo = home.undo / name
        self._places: dict[Place, Path] = {
            "folder": home.plugins / name,
            "data": home.data / name,
            "private": home.private / name,
            "removed": home.removed / name,
            "record": home.record_file(name),
        }

    @asynccontextmanager
    async def begun(self, *, copy_data: bool) -> AsyncIterator[None]:
        """The plugin must be stopped. An exception undoes what the block did."""
        draft, data = self._scratch / "undo", self._places["data"]
        draft.mkdir()
        if copy_data and data.is_dir():
            await asyncio.to_thread(trees.copy_all, data, draft / _DATA_COPY, trees.names(data))
        notes = {
            "format": FORMAT,
            "absent": [key for key, path in self._places.items() if not os.path.lexists(path)],
            "settings": self._settings.snapshot(self._name),
        }
        (draft / _NOTES).write_text(json.dumps(notes))
        draft.rename(self._undo)
        try:
            yield
        except BaseException:
            await self.undo()
            raise
        self._end()

    def put(self, place: Place, new: Path | None) -> None:
        """Move `new` into a place, or leave the place empty."""
        path = self._places[place]
        if os.path.lexists(path):
            path.rename(self._undo / place)
        if new:
            path.parent.mkdir(parents=True, exist_ok=True)
            new.rename(path)

    async def undo(self) -> None:
        path = self._undo / _NOTES
        notes = parse_versioned(path.read_bytes(), path, FORMAT)
        self._settings.restore(self._name, notes["settings"])
        await asyncio.to_thread(self._restore_files, notes["absent"])

    def _restore_files(self, absent: list[Place]) -> None:
        for place, path in self._places.items():
            was_moved = os.path.lexists(self._undo / place)
            if (was_moved or place in absent) and os.path.lexists(path):
                path.rename(self._scratch / f"undone-{place}")
            if was_moved:
                (self._undo / place).rename(path)
        if (copy := self._undo / _DATA_COPY).exists():
            _refill(self._places["data"], copy)
        self._end()

    def _end(self) -> None:
        self._undo.rename(self._scratch / "ended")


def _refill(folder: Path, source: Path) -> None:
    """In place, since the owner may have made the folder a link or a mount."""
    folder.mkdir(exist_ok=True)
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    trees.copy_all(source, folder, trees.names(source))

"""Change what a home holds for one plugin, wholly or not at all.

While `.work/undo/NAME` exists, the change is unfinished and that folder holds the way back: the
old settings, a copy of the data, and whatever was replaced. Renaming it into place begins the
change, and renaming it away commits. Undoing can be cut short and repeated, so the next runtime
finishes what a killed one left.
"""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

from hmapdev.base.documents import parse_versioned
from hmapdev.base.errors import HmapError
from hmapdev.base.files import write_atomic
from hmapdev.runtime.home import trees
from hmapdev.runtime.home.config import Secrets, namespace
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.settings.store import Settings
from hmapdev.runtime.tasks import finished_in_thread
from homeagent.wire import dotted
from homeagent.wire.frames import Json

Place = Literal["folder", "data", "private", "removed", "record"]

FORMAT = 1
_NOTES = "notes.json"
_SECRETS = "secrets.json"
_DATA_COPY = "data-copy"
# The copy's name once the data folder has been emptied for it.
_DATA_RETURNING = "data-returning"


class Transaction:
    def __init__(self, home: Home, settings: Settings, name: str, scratch: Path) -> None:
        """`scratch` takes what is thrown away."""
        self._home = home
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
        draft = self._scratch / "undo"
        draft.mkdir()
        if copy_data and self._places["data"].is_dir():
            await finished_in_thread(self._copy_data, draft / _DATA_COPY)
        notes = {
            "format": FORMAT,
            "absent": [key for key, path in self._places.items() if not os.path.lexists(path)],
            "settings": self._settings.snapshot(self._name),
        }
        (draft / _NOTES).write_text(json.dumps(notes))
        if not self._home.is_temporary:
            await finished_in_thread(trees.flush, draft / _NOTES)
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

    def erase_settings(self) -> None:
        self._settings.erase(self._name)
        if namespace(self._home.read(Secrets).plugins, self._name):
            save_secrets(self._home, self._name)
            self._put_secrets(None)

    async def undo(self) -> None:
        """Files come first, since that makes the room which the rest needs on a full disk."""
        notes = _read(self._undo / _NOTES)
        await finished_in_thread(self._restore_files, notes["absent"])
        if self._settings.snapshot(self._name) != notes["settings"]:
            self._settings.restore(self._name, notes["settings"])
        if (self._undo / _SECRETS).exists():
            self._put_secrets(_read(self._undo / _SECRETS)["secrets"])
        self._end()

    def _copy_data(self, target: Path) -> None:
        data = self._places["data"]
        with trees.copier(durable=not self._home.is_temporary) as copy:
            trees.copy_all(data, target, trees.names(data), copy)

    def _restore_files(self, absent: list[Place]) -> None:
        for place, path in self._places.items():
            was_moved = os.path.lexists(self._undo / place)
            if was_moved or place in absent:
                trees.remove(path)
            if was_moved:
                (self._undo / place).rename(path)
        # In place, since the owner may have made the folder a link or a mount.
        data, returning = self._places["data"], self._undo / _DATA_RETURNING
        if (self._undo / _DATA_COPY).exists():
            data.mkdir(exist_ok=True)
            trees.empty(data)
            (self._undo / _DATA_COPY).rename(returning)
        if returning.exists():
            trees.copy_all(returning, data, trees.names(returning), trees.move)

    def _put_secrets(self, secrets: object) -> None:
        path = ["plugins", self._name]
        self._home.edit_secrets(lambda document: dotted.write(document, path, secrets))
        with suppress(HmapError):  # A broken config.json is reported by whoever follows it.
            self._settings.reread()

    def _end(self) -> None:
        self._undo.rename(self._scratch / "ended")


def save_secrets(home: Home, name: str) -> None:
    """Call this before a plugin changes its part of secrets.json, so that it can be undone.

    It is not saved when a change begins, because what the owner edits meanwhile must stay.
    """
    path = home.undo / name / _SECRETS
    if path.parent.exists() and not path.exists():
        saved = {"format": FORMAT, "secrets": home.read(Secrets).plugins.get(name)}
        write_atomic(path, json.dumps(saved).encode(), mode=0o600)
        trees.flush(path)


def _read(path: Path) -> Json:
    try:
        return parse_versioned(path.read_bytes(), path, FORMAT)
    except (HmapError, FileNotFoundError) as error:
        raise HmapError(
            f"an unfinished change cannot be undone: {error}",
            hint=f"{path.parent} has the plugin's earlier files. "
            "Move it out of the home to go on with the plugin as it is.",
        ) from None

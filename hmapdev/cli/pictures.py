"""A terminal shows no picture, so each is written to a file for the user to open."""

import itertools
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from hmapdev.cli import output
from homeagent.onebot.inline import picture_type
from homeagent.onebot.pictures import inline_content
from homeagent.wire.frames import Json


class PictureFolder:
    def __init__(self) -> None:
        self._numbers = itertools.count(1)

    def save(self, picture: bytes) -> Path:
        path = self._path / f"{next(self._numbers)}.{picture_type(picture).partition('/')[2]}"
        path.write_bytes(picture)
        return path

    def note_blocks(self, blocks: Iterable[Json]) -> None:
        """Say where the pictures are that came with a tool's result."""
        for block in blocks:
            if isinstance(image := block.get("image_url"), dict):
                picture = inline_content({"file": image.get("url")})
                output.note(f"picture: {self.save(picture) if picture else image.get('url')}")

    @cached_property
    def _path(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="hmapdev-pictures-"))

"""What every kind of plugin is reduced to: a list of files."""

import os
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.found import File

# A file's content, or where it is. Making a `Path` for each of many files is slow, so text will do.
Source = bytes | File | Path | str


class Entry(NamedTuple):
    """One file of a bundle. `name` is its path inside, with forward slashes."""

    name: str
    source: Source
    executable: bool = False

    def read(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source
        return (
            self.source.read() if isinstance(self.source, File) else Path(self.source).read_bytes()
        )

    def size(self) -> int:
        if isinstance(self.source, bytes):
            return len(self.source)
        status = self.source.status if isinstance(self.source, File) else os.stat(self.source)
        return status.st_size

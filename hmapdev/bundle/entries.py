"""What every kind of plugin is reduced to: a list of files."""

import os
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    """One file of a bundle. `name` is its path inside, with forward slashes."""

    name: str
    # The content, or its path. Making a `Path` for each of many files is slow, so text will do.
    source: bytes | Path | str
    executable: bool = False

    def read(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else Path(self.source).read_bytes()

    def size(self) -> int:
        return len(self.source) if isinstance(self.source, bytes) else os.stat(self.source).st_size

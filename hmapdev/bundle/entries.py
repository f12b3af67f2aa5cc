"""What every kind of plugin is reduced to: a list of files."""

from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    """One file of a bundle. `name` is its path inside, with forward slashes."""

    name: str
    source: Path | bytes
    executable: bool = False

    def read(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else self.source.read_bytes()

    def size(self) -> int:
        return len(self.source) if isinstance(self.source, bytes) else self.source.stat().st_size

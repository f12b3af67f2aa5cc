"""The `source` target: a plain zip of the author's files, for a chat framework's own host."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from hmapdev.base.files import write_atomic
from hmapdev.bundle import zipformat
from hmapdev.bundle.blobs import Blobs
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.writer import Written


def write_source(path: Path, entries: Sequence[Entry]) -> Written:
    """As reproducible as a bundle, but with nothing generated in it."""
    entries = sorted(entries, key=lambda entry: entry.name)
    blobs = Blobs(path).get(entries)
    files = [(e.name, e.executable, blob) for e, blob in zip(entries, blobs, strict=True)]
    data = b"".join(zipformat.layout(files, zipformat.timestamp()))
    write_atomic(path, data)
    return Written(path, len(data), hashlib.sha256(data).hexdigest())

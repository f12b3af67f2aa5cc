"""The one writer of bundles: reproducible, atomic, and within the kernel's rules."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple

from hmapdev.base.files import clear_drafts, replacing
from hmapdev.bundle import rules, zipformat
from hmapdev.bundle.blobs import Blobs
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.filelist import FILE_LIST, SIGNATURE, FileList, Record
from hmapdev.bundle.manifest import MANIFEST
from hmapdev.bundle.parallel import Progress, run_jobs
from hmapdev.bundle.violations import enforce

_BATCH = 256 << 10

Signer = Callable[[bytes], bytes]
"""Turns the file list into the signature file."""


class Plan(NamedTuple):
    path: Path
    entries: Sequence[Entry]
    record: Record = Record()
    signer: Signer | None = None


class Written(NamedTuple):
    path: Path
    size: int
    sha256: str


class Writer:
    """Writes the bundles of one run, reading and compressing what they share only once.

    `origin` is the project's folder, and picks the cache. A writer keeps each file as it first
    read it, so every build needs a new one.
    """

    def __init__(self, origin: Path, progress: Progress | None = None) -> None:
        self._blobs = Blobs(origin)
        self._progress = progress

    def digests(self, entries: Sequence[Entry]) -> dict[str, str]:
        """Each entry's SHA-256 by name, for exactly the content that will be written."""
        blobs = self._blobs.get(entries, self._progress)
        return {entry.name: blob.sha256 for entry, blob in zip(entries, blobs, strict=True)}

    def digest(self, entries: Sequence[Entry]) -> str:
        """One SHA-256 of the entries' names, contents and execute bits, in any order."""
        return hashlib.sha256(self._file_list(entries, Record(hmapdev=""))).hexdigest()

    def write(self, path: Path, entries: Sequence[Entry], record: Record | None = None) -> Written:
        return self.write_all([Plan(path, entries, record or Record())])[0]

    def write_all(self, plans: Iterable[Plan]) -> list[Written]:
        """Write several bundles. None replaces an older file until all are complete."""
        archives = [(plan.path, self._assemble(plan)) for plan in plans]
        written = []
        with ExitStack() as drafts:
            for path, pieces in archives:
                path.parent.mkdir(parents=True, exist_ok=True)
                clear_drafts(path.parent, re.escape(path.name))
                draft = drafts.enter_context(replacing(path))
                written.append(Written(path, *_pour(pieces, draft)))
        self._blobs.save()
        return written

    def _file_list(self, entries: Sequence[Entry], record: Record) -> bytes:
        executables = frozenset(entry.name for entry in entries if entry.executable)
        return FileList(record, self.digests(entries), executables).encode()

    def _assemble(self, plan: Plan) -> list[bytes | memoryview]:
        heading = f"cannot write {plan.path.name}"
        moment = zipformat.timestamp()
        entries = sorted(plan.entries, key=lambda entry: (entry.name != MANIFEST, entry.name))
        manifest = entries[0].read() if entries and entries[0].name == MANIFEST else None
        names = [FILE_LIST, SIGNATURE, *(entry.name for entry in entries)]
        enforce(rules.content_violations(names, manifest), heading)

        file_list = self._file_list(entries, plan.record)
        entries.append(Entry(FILE_LIST, file_list))
        if plan.signer:
            entries.append(Entry(SIGNATURE, plan.signer(file_list)))
        blobs = self._blobs.get(entries)
        files = [(e.name, e.executable, blob) for e, blob in zip(entries, blobs, strict=True)]
        pieces = zipformat.layout(files, moment)
        sizes = {name: len(blob.payload) for name, _, blob in files}
        enforce(rules.size_violations(sizes, sum(map(len, pieces))), heading)
        return pieces


def _pour(pieces: list[bytes | memoryview], file: BinaryIO) -> tuple[int, str]:
    """Write and hash at the same time; return the size and the digest."""
    size, digest = sum(map(len, pieces)), hashlib.sha256()

    def feed(sink: Callable[[bytes | memoryview], object]) -> None:
        for batch in _batches(pieces):
            sink(batch)

    sinks: list[Callable[[bytes | memoryview], object]] = [file.write, digest.update]
    run_jobs(feed, [(size, sink) for sink in sinks])
    file.flush()
    return size, digest.hexdigest()


def _batches(pieces: list[bytes | memoryview]) -> Iterator[bytes | memoryview]:
    """Join small pieces, since each call costs a hand-over of the GIL."""
    batch = bytearray()
    for piece in pieces:
        if len(batch) + len(piece) > _BATCH:
            yield memoryview(batch)
            batch = bytearray()
        if len(piece) > _BATCH:
            yield piece
        else:
            batch += piece
    yield memoryview(batch)

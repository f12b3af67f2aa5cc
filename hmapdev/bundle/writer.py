"""The one writer of bundles: reproducible, atomic, and within the kernel's rules."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.files import clear_drafts, replacing
from hmapdev.base.progress import Progress
from hmapdev.bundle import rules, zipformat
from hmapdev.bundle.blobs import Blobs
from hmapdev.bundle.compression import Blob
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.filelist import FILE_LIST, SIGNATURE, FileList, Record
from hmapdev.bundle.manifest import MANIFEST
from hmapdev.bundle.violations import enforce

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


class _Archive(NamedTuple):
    path: Path
    size: int
    pieces: zipformat.Pieces

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for piece in self.pieces:
            digest.update(piece)
        return digest.hexdigest()


class Writer:
    """Writes the bundles of one run, reading and compressing what they share only once.

    `origin` is the project's folder, and picks the cache. A writer keeps each file as it first
    read it, so every build needs a new one.
    """

    def __init__(
        self, origin: Path, progress: Progress | None = None, *, large: bool = False
    ) -> None:
        self._limit = rules.size_limit(large)
        self._blobs = Blobs(origin, self._limit)
        self._progress = progress

    def digests(self, entries: Sequence[Entry]) -> dict[str, str]:
        """Each entry's SHA-256 by name, for exactly the content that will be written."""
        blobs = self._blobs.get(entries, self._progress)
        return {entry.name: blob.sha256 for entry, blob in zip(entries, blobs, strict=True)}

    def digest(self, entries: Sequence[Entry]) -> str:
        """One SHA-256 of the entries' names, contents and execute bits, in any order."""
        blobs = self._blobs.get(entries, self._progress)
        return hashlib.sha256(_file_list(entries, blobs, Record(hmapdev=""))).hexdigest()

    def write(self, path: Path, entries: Sequence[Entry], record: Record | None = None) -> Written:
        return self.write_all([Plan(path, entries, record or Record())])[0]

    def write_all(self, plans: Iterable[Plan]) -> list[Written]:
        """Write several bundles. None replaces an older file until all are complete."""
        archives = [self._assemble(plan) for plan in plans]
        with ThreadPoolExecutor() as pool:
            digests = pool.map(_Archive.sha256, archives)
            _replace_all(archives)
            self._blobs.save()
        return [
            Written(archive.path, archive.size, digest)
            for archive, digest in zip(archives, digests, strict=True)
        ]

    def _assemble(self, plan: Plan) -> _Archive:
        heading = f"cannot write {plan.path.name}"
        moment = zipformat.timestamp()
        entries = sorted(plan.entries, key=lambda entry: (entry.name != MANIFEST, entry.name))
        manifest = entries[0].read() if entries and entries[0].name == MANIFEST else None
        names = [FILE_LIST, SIGNATURE, *(entry.name for entry in entries)]
        enforce(rules.content_violations(names, manifest), heading)

        blobs = self._blobs.get(entries, self._progress)
        file_list = _file_list(entries, blobs, plan.record)
        generated = [Entry(FILE_LIST, file_list)]
        if plan.signer:
            generated.append(Entry(SIGNATURE, plan.signer(file_list)))
        entries += generated
        blobs += self._blobs.get(generated)
        files = [(e.name, e.executable, blob) for e, blob in zip(entries, blobs, strict=True)]
        pieces = zipformat.layout(files, moment)
        total = sum(map(len, pieces))
        if total > self._limit:
            sizes = {name: len(blob.payload) for name, _, blob in files}
            enforce(rules.size_violations(sizes, self._limit, total), heading)
        return _Archive(plan.path, total, pieces)


def _file_list(entries: Sequence[Entry], blobs: Sequence[Blob], record: Record) -> bytes:
    digests = {entry.name: blob.sha256 for entry, blob in zip(entries, blobs, strict=True)}
    executables = frozenset(entry.name for entry in entries if entry.executable)
    return FileList(record, digests, executables).encode()


def _replace_all(archives: Sequence[_Archive]) -> None:
    with ExitStack() as drafts:
        for path, _, pieces in archives:
            path.parent.mkdir(parents=True, exist_ok=True)
            clear_drafts(path.parent, re.escape(path.name))
            file = drafts.enter_context(replacing(path))
            file.writelines(pieces)
            file.flush()  # A full disk must show before any bundle is replaced.

"""Compress each content once: within a run, and from one run to the next.

The cache is one file per project, replaced whole and never changed in place, so it needs no
lock. It holds the payloads, then an index, then the index's offset and a checksum of it all.
"""

import hashlib
import marshal
import mmap
import os
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import deflate

from hmapdev.base import cache
from hmapdev.base.files import replacing
from hmapdev.base.found import File
from hmapdev.base.progress import Progress
from hmapdev.bundle.compression import RECIPE, Blob, compress
from hmapdev.bundle.entries import Entry, Source
from hmapdev.bundle.parallel import run_jobs
from hmapdev.bundle.rules import MAX_BUNDLE_SIZE, size_violations, unpacked_violations
from hmapdev.bundle.violations import enforce

_FORMAT = 2
_TRAILER = struct.Struct("<QI")
# Below this much work, counted in bytes to compress, redoing it beats rewriting the cache.
_WORTH_SAVING = 512 << 10
_WORK_PER_FILE = 2 << 10


class Blobs:
    """The compressed files of one run. `origin` is the folder or archive that they come from."""

    def __init__(self, origin: Path, limit: int = MAX_BUNDLE_SIZE) -> None:
        self._limit = limit
        key = hashlib.sha256(f"{_FORMAT} {RECIPE} {origin.absolute()!a}".encode()).hexdigest()
        self._path = cache.section("compressed") / key[:32]
        self._by_digest, self._cached_stamps = _load(self._path)
        self._by_source: dict[Source, Blob] = {}
        self._stamps: dict[str, str] = {}
        self._work = 0

    def get(self, entries: Sequence[Entry], progress: Progress | None = None) -> list[Blob]:
        """A blob for each entry. A source is read once, so later edits cannot split a run."""
        known = self._by_source
        missing: dict[Source, File | bytes] = {}
        for _, source, _ in entries:
            if source not in known and (unread := self._recall(source)) is not None:
                missing[source] = unread
        if missing:
            sizes = {
                name: _size_of(missing[source]) if source in missing else known[source].size
                for name, source, _ in entries
            }
            enforce(unpacked_violations(sizes))
            self._compress_all(missing, entries, progress)
        return [known[entry.source] for entry in entries]

    def _recall(self, source: Source) -> File | bytes | None:
        """Take an unchanged file from the cache, or else return what is to be read."""
        if isinstance(source, bytes):
            return source
        file = source if isinstance(source, File) else File(str(source), os.stat(source))
        stamp = _full_stamp(file)
        if stamp not in self._cached_stamps:
            return file
        digest = self._stamps[stamp] = self._cached_stamps[stamp]
        self._by_source[source] = self._by_digest[digest]
        return None

    def _compress_all(
        self,
        missing: dict[Source, File | bytes],
        entries: Sequence[Entry],
        progress: Progress | None,
    ) -> None:
        held = 0

        def work(source: Source) -> None:
            nonlocal held
            unread = missing[source]
            data = unread if isinstance(unread, bytes) else unread.read()
            digest = hashlib.sha256(data).hexdigest()
            if digest not in self._by_digest:
                blob = self._by_digest[digest] = compress(data, digest)
                self._work += len(data)
                held += len(blob.payload)
            self._by_source[source] = self._by_digest[digest]
            if isinstance(unread, File) and unread.stamp:
                self._stamps[_full_stamp(unread)] = digest
                self._work += _WORK_PER_FILE + len(data) // 16
            if held > 2 * self._limit:  # Hopeless: stop before memory fills.
                enforce(size_violations(self._payload_sizes(entries), self._limit))

        run_jobs(work, ((_size_of(each), source) for source, each in missing.items()), progress)

    def _payload_sizes(self, entries: Sequence[Entry]) -> dict[str, int]:
        """Of the files that are compressed so far."""
        known = self._by_source
        return {name: len(known[source].payload) for name, source, _ in entries if source in known}

    def save(self) -> None:
        """Keep this run's blobs for the next. A cache that cannot be written is no failure."""
        if self._work < _WORTH_SAVING:
            return
        self._work = 0
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            _save(self._path, {b.sha256: b for b in self._by_source.values()}, self._stamps)
            cache.prune(grown_by=self._path.stat().st_size)


def _size_of(source: File | bytes) -> int:
    return len(source) if isinstance(source, bytes) else source.status.st_size


def _full_stamp(file: File) -> str:
    return f"{file.stamp} {file.path}"


def _save(path: Path, blobs: dict[str, Blob], stamps: dict[str, str]) -> None:
    index, offset, checksum = [], 0, 0
    for digest, crc, size, payload in blobs.values():
        index.append((digest, crc, size, offset, offset + len(payload)))
        offset += len(payload)
        checksum = deflate.crc32(payload, checksum)
    tail = marshal.dumps((index, stamps), 4)
    trailer = _TRAILER.pack(offset, deflate.crc32(tail, checksum))
    # It holds copies of the user's files, so only the user may read it.
    with replacing(path, mode=0o600) as file:
        file.writelines([*(blob.payload for blob in blobs.values()), tail, trailer])


def _load(path: Path) -> tuple[dict[str, Blob], dict[str, str]]:
    """The cached blobs by digest, and digests by stamp; nothing if missing or damaged."""
    with suppress(OSError, ValueError, EOFError, TypeError, struct.error):
        with path.open("rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        offset, checksum = _TRAILER.unpack(data[-_TRAILER.size :])
        if deflate.crc32(data[: -_TRAILER.size]) == checksum:
            index, stamps = marshal.loads(data[offset:])
            cache.mark_used(path)
            return {
                digest: Blob(digest, crc, size, data[start:end])
                for digest, crc, size, start, end in index
            }, stamps
    return {}, {}

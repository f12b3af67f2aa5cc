"""Compress each content once: within a run, and from one run to the next.

The cache is one file per project, replaced whole and never changed in place, so it needs no
lock. It holds the payloads, then an index, then the index's offset and a checksum of it all.
"""

import hashlib
import marshal
import mmap
import os
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import deflate

from hmapdev.base import cache
from hmapdev.base.files import is_settled, replacing
from hmapdev.bundle.compression import RECIPE, Blob, compress
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.parallel import Progress, run_jobs
from hmapdev.bundle.rules import MAX_BUNDLE_SIZE, size_violations, unpacked_violations
from hmapdev.bundle.violations import enforce

# Any write moves the change time, and no program can set that back.
_Stamp = tuple[str, int, int, int, int]
_FORMAT = 1
_TRAILER = struct.Struct("<QI")
# Below this much work, counted in bytes to compress, redoing it beats rewriting the cache.
_WORTH_SAVING = 512 << 10
_WORK_PER_FILE = 2 << 10


class Blobs:
    """The compressed files of one run. `origin` is the folder or archive that they come from."""

    def __init__(self, origin: Path) -> None:
        key = hashlib.sha256(f"{_FORMAT} {RECIPE} {origin.absolute()!a}".encode()).hexdigest()
        self._path = cache.section("compressed") / key[:32]
        self._by_digest, self._cached_stamps = _load(self._path)
        self._by_source: dict[str | bytes, Blob] = {}
        self._stamps: dict[_Stamp, str] = {}
        self._work = 0

    def get(self, entries: Sequence[Entry], progress: Progress | None = None) -> list[Blob]:
        """A blob for each entry. A path is read once, so later edits cannot split a run."""
        sources = [e.source if isinstance(e.source, bytes) else str(e.source) for e in entries]
        named = {entry.name: source for entry, source in zip(entries, sources, strict=True)}
        missing = {
            source: size
            for source in dict.fromkeys(sources)
            if source not in self._by_source and (size := self._recall(source)) is not None
        }
        if missing:
            sizes = {
                name: missing[source] if source in missing else self._by_source[source].size
                for name, source in named.items()
            }
            enforce(unpacked_violations(sizes))
            self._compress_all(missing, named, progress)
        return [self._by_source[source] for source in sources]

    def _recall(self, source: str | bytes) -> int | None:
        """Take an unchanged file from the cache, or else return the size to be read."""
        if isinstance(source, bytes):
            return len(source)
        status = os.stat(source)
        stamp = _stamp(source, status)
        if (digest := self._cached_stamps.get(stamp)) is None:
            return status.st_size
        self._stamps[stamp] = digest
        self._by_source[source] = self._by_digest[digest]
        return None

    def _compress_all(
        self,
        missing: dict[str | bytes, int],
        named: dict[str, str | bytes],
        progress: Progress | None,
    ) -> None:
        held = 0

        def work(source: str | bytes) -> None:
            nonlocal held
            self._by_source[source] = blob = self._compress(source)
            held += len(blob.payload)
            if held > 2 * MAX_BUNDLE_SIZE:  # Hopeless: stop before memory fills.
                known = self._by_source
                sizes = {n: len(known[s].payload) for n, s in named.items() if s in known}
                enforce(size_violations(sizes))

        run_jobs(work, ((size, source) for source, size in missing.items()), progress)

    def _compress(self, source: str | bytes) -> Blob:
        stamp = None
        if isinstance(source, bytes):
            data = source
        else:
            began = time.time_ns()
            with open(source, "rb", buffering=0) as file:
                data = file.readall()
                status = os.fstat(file.fileno())
            if is_settled(status, began):
                stamp = _stamp(source, status)
        digest = hashlib.sha256(data).hexdigest()
        if digest not in self._by_digest:
            self._by_digest[digest] = compress(data, digest)
            self._work += len(data)
        if stamp:
            self._stamps[stamp] = digest
            self._work += _WORK_PER_FILE + len(data) // 16
        return self._by_digest[digest]

    def save(self) -> None:
        """Keep this run's blobs for the next. A cache that cannot be written is no failure."""
        if self._work < _WORTH_SAVING:
            return
        self._work = 0
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            _save(self._path, {b.sha256: b for b in self._by_source.values()}, self._stamps)
            cache.prune(grown_by=self._path.stat().st_size)


def _stamp(path: str, status: os.stat_result) -> _Stamp:
    return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _save(path: Path, blobs: dict[str, Blob], stamps: dict[_Stamp, str]) -> None:
    index, offset, checksum = [], 0, 0
    # It holds copies of the user's files, so only the user may read it.
    with replacing(path, mode=0o600) as file:
        for digest, crc, size, payload in blobs.values():
            index.append((digest, crc, size, offset, offset := offset + file.write(payload)))
            checksum = deflate.crc32(payload, checksum)
        tail = marshal.dumps((index, stamps), 4)
        file.write(tail + _TRAILER.pack(offset, deflate.crc32(tail, checksum)))


def _load(path: Path) -> tuple[dict[str, Blob], dict[_Stamp, str]]:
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

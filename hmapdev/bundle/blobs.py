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
from hmapdev.bundle.entries import Entry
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
        self._by_source: dict[str | bytes, Blob] = {}
        """By a file's path, or by the content of one that was generated."""
        self._stamps: dict[str, str] = {}
        self._work = 0

    def get(self, entries: Sequence[Entry], progress: Progress | None = None) -> list[Blob]:
        """A blob for each entry. A path is read once, so later edits cannot split a run."""
        known, keys = self._by_source, [_key_of(entry) for entry in entries]
        missing: dict[str | bytes, File | bytes] = {}
        for key, entry in zip(keys, entries, strict=True):
            if key not in known and (source := self._recall(entry)) is not None:
                missing[key] = source
        if missing:
            named = {entry.name: key for entry, key in zip(entries, keys, strict=True)}
            sizes = {
                name: _size_of(missing[key]) if key in missing else known[key].size
                for name, key in named.items()
            }
            enforce(unpacked_violations(sizes))
            self._compress_all(missing, named, progress)
        return [known[key] for key in keys]

    def _recall(self, entry: Entry) -> File | bytes | None:
        """Take an unchanged file from the cache, or else return what is to be read."""
        source = entry.source
        if isinstance(source, bytes):
            return source
        file = source if isinstance(source, File) else File(str(source), os.stat(source))
        stamp = _full_stamp(file)
        if stamp not in self._cached_stamps:
            return file
        digest = self._stamps[stamp] = self._cached_stamps[stamp]
        self._by_source[file.path] = self._by_digest[digest]
        return None

    def _compress_all(
        self,
        sources: dict[str | bytes, File | bytes],
        named: dict[str, str | bytes],
        progress: Progress | None,
    ) -> None:
        digests: dict[str | bytes, str] = {}
        claimed_by: dict[str, str | bytes] = {}
        held = 0

        def work(key: str | bytes) -> None:
            nonlocal held
            source = sources[key]
            data = source if isinstance(source, bytes) else source.read()
            digest = digests[key] = hashlib.sha256(data).hexdigest()
            # Equal files have equal sizes, so threads reach them together. Only one compresses.
            if digest in self._by_digest or claimed_by.setdefault(digest, key) != key:
                return
            blob = self._by_digest[digest] = self._by_source[key] = compress(data, digest)
            self._work += len(data)
            held += len(blob.payload)
            if held > 2 * self._limit:  # Hopeless: stop before memory fills.
                enforce(size_violations(self._payload_sizes(named), self._limit))

        run_jobs(work, ((_size_of(source), key) for key, source in sources.items()), progress)
        for key, source in sources.items():
            self._by_source[key] = self._by_digest[digests[key]]
            if isinstance(source, File) and source.stamp:
                self._stamps[_full_stamp(source)] = digests[key]
                self._work += _WORK_PER_FILE + source.status.st_size // 16

    def _payload_sizes(self, named: dict[str, str | bytes]) -> dict[str, int]:
        """Of the files that are compressed so far."""
        known = self._by_source
        return {name: len(known[key].payload) for name, key in named.items() if key in known}

    def save(self) -> None:
        """Keep this run's blobs for the next. A cache that cannot be written is no failure."""
        if self._work < _WORTH_SAVING:
            return
        self._work = 0
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            _save(self._path, {b.sha256: b for b in self._by_source.values()}, self._stamps)
            cache.prune(grown_by=self._path.stat().st_size)


def _key_of(entry: Entry) -> str | bytes:
    source = entry.source
    if isinstance(source, File):
        return source.path
    return source if isinstance(source, bytes) else str(source)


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

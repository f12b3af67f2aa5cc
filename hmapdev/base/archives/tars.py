"""Tar archives, plain or compressed with gzip, bzip2 or xz."""

import bz2
import gzip
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, cast

from hmapdev.base.archives.members import CHUNK, MAX_UNPACKED_SIZE, Archive, Member

_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (tarfile.TarError, OSError, EOFError, ValueError, IndexError, RecursionError)


class _Bounded:
    """`tarfile` reads a header of any declared size into memory, at once or piece by piece.

    This stream gives no more than a chunk between one `renew` and the next.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.tell = stream.seek, stream.tell
        self.renew()

    def renew(self) -> None:
        self._allowed = CHUNK

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self._allowed or self.tell() > 2 * MAX_UNPACKED_SIZE:
            raise tarfile.ReadError
        self._allowed -= size
        return self._stream.read(size)

    def chunk(self, size: int = CHUNK) -> bytes:
        self.renew()
        return self.read(min(size, CHUNK))


class TarArchive(Archive):
    """Members are best read in order, and by one thread only."""

    def __init__(self, path: Path, file: BufferedReader, *, keep_links: bool) -> None:
        super().__init__(path, tidy=True, keep_links=keep_links)
        head = file.peek(8)
        opener = next((o for magic, o in _COMPRESSIONS.items() if head.startswith(magic)), None)
        self._stream = _Bounded(opener(file) if opener else file)
        self._offsets: dict[str, int] = {}
        with self._reading():
            source = cast(IO[bytes], self._stream)
            with tarfile.open(fileobj=source, mode="r:", encoding="utf-8") as listing:
                for info in listing:
                    self._list(info)
                    self._stream.renew()
                    info.pax_headers = {}  # `tarfile` keeps every entry, and these can be large.
                # It also takes a bad header for the end. Reading on checks gzip's checksum too.
                self._stream.seek(listing.offset)
            while rest := self._stream.chunk():
                if rest.strip(b"\0"):
                    raise tarfile.ReadError

    def _list(self, info: tarfile.TarInfo) -> None:
        name = self._safe_name(info.name)
        if info.isdir():
            return
        if self._keep_links and (info.issym() or info.islnk()):
            self._add_link(name, info.linkname, name.rpartition("/")[0] if info.issym() else "")
            return
        if not info.isreg() or info.issparse() or info.size < 0:
            raise self.refusal(f"{name} is a link or a device", "Put the file itself there.")
        self._add(Member(name, info.size, info.mode & 0o7777, info.size, "Store"))
        self._offsets[name] = info.offset_data

    def chunks(self, name: str) -> Iterator[bytes]:
        left = self.members[name].size
        with self._reading():
            self._stream.seek(self._offsets[name])
            while left:
                if not (chunk := self._stream.chunk(left)):
                    raise EOFError
                left -= len(chunk)
                yield chunk

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (zlib.error, lzma.LZMAError, *_DAMAGE):
            raise self.refusal("it is not a ZIP or tar archive, or it is damaged") from None

"""ZIP archives. `zipfile` parses the listing.

Its own reading of content is not used: it inflates bzip2, LZMA and Deflate64 without a bound,
and cuts off data that runs past the declared size instead of refusing it.
"""

import bz2
import io
import lzma
import os
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, cast

import deflate

from hmapdev.base.archives.members import CHUNK, MAX_ENTRIES, Archive, Member
from hmapdev.base.archives.names import is_misread_gbk

_METHODS = {0: "Store", 8: "Deflate", 9: "Deflate64", 12: "bzip2", 14: "LZMA"}
_ENCRYPTED, _LZMA_END_MARK, _UTF8_NAME = 0x1, 0x2, 0x800
_UNIX_SYSTEMS = (3, 19)
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_LARGEST_LISTING = 64 << 20
# libdeflate is three times as fast as zlib, but needs the whole file in memory.
_LARGEST_AT_ONCE = 32 << 20
_DAMAGE = (ValueError, EOFError, OverflowError, struct.error, zlib.error, lzma.LZMAError)


class _ListingGuard(io.FileIO):
    """Stops `zipfile` from building an object for each of millions of entries."""

    def read(self, size: int | None = -1, /) -> bytes:
        if (size or 0) > _LARGEST_LISTING:
            raise zipfile.LargeZipFile
        data = super().read(size)
        if data.count(b"PK\1\2") > MAX_ENTRIES:
            raise zipfile.LargeZipFile
        return data


class ZipArchive(Archive):
    """Members may be read from several threads at once."""

    def __init__(
        self, path: Path, file: BinaryIO, encoding: str | None, *, tidy: bool, keep_links: bool
    ) -> None:
        super().__init__(path, tidy=tidy, keep_links=keep_links)
        self._descriptor = file.fileno()
        self._infos: dict[str, zipfile.ZipInfo] = {}
        try:
            with zipfile.ZipFile(_ListingGuard(self._descriptor, closefd=False)) as listing:
                infos = listing.infolist()
        except zipfile.LargeZipFile:
            raise self.refusal(f"it has over {MAX_ENTRIES:,} entries") from None
        except (zipfile.BadZipFile, NotImplementedError, OSError, *_DAMAGE):
            raise self.refusal("it is not a ZIP archive, or it is damaged") from None
        for info in infos:
            self._list(info, encoding)

    def _list(self, info: zipfile.ZipInfo, encoding: str | None) -> None:
        written = self._decode_name(info, encoding)
        name = self._safe_name(written)
        mode = info.external_attr >> 16 if info.create_system in _UNIX_SYSTEMS else None
        is_link = self._keep_links and stat.S_ISLNK(mode or 0)
        if stat.S_IFMT(mode or 0) not in (0, stat.S_IFREG, stat.S_IFDIR) and not is_link:
            raise self.refusal(f"{name} is a link or a device", "Put the file itself there.")
        if info.flag_bits & _ENCRYPTED:
            raise self.refusal(f"{name} is encrypted", "Make the archive without a password.")
        if written.endswith(("/", "\\")) or stat.S_ISDIR(mode or 0) or info.external_attr & 0x10:
            if info.file_size:
                raise self.refusal(f"{name} is a folder, yet has content")
            return
        if not (method := _METHODS.get(info.compress_type)):
            reason = f"{name} uses compression method {info.compress_type}"
            raise self.refusal(reason, "Make the archive with Deflate.")
        permissions = None if mode is None else stat.S_IMODE(mode)
        self._add(Member(name, info.file_size, permissions, info.compress_size, method))
        self._infos[name] = info
        if is_link:
            target = os.fsdecode(self.read(name, CHUNK))
            del self.members[name]
            self._add_link(name, target, name.rpartition("/")[0])

    def _decode_name(self, info: zipfile.ZipInfo, encoding: str | None) -> str:
        if info.flag_bits & _UTF8_NAME:
            return info.orig_filename
        data = info.orig_filename.encode("cp437")
        with suppress(UnicodeError):
            name = data.decode(encoding or "utf-8")
            if encoding or not is_misread_gbk(name):
                return name
        shown, expected = data.decode("ascii", "backslashreplace"), encoding or "utf-8"
        raise self.refusal(
            f"the name {shown} does not read as {expected.upper()}",
            "Give the names' encoding to `hmapdev pack`: --encoding gbk for Chinese Windows.",
        )

    def chunks(self, name: str) -> Iterator[bytes]:
        info = self._infos[name]
        size = crc = 0
        try:
            for chunk in self._inflate(info):
                size += len(chunk)
                if size > info.file_size:
                    break
                crc = deflate.crc32(chunk, crc)
                yield chunk
        except (deflate.DeflateError, OSError, *_DAMAGE):
            raise self.refusal(f"{name} is damaged, or not of its declared size") from None
        if size != info.file_size:
            raise self.refusal(f"{name} is not of its declared size")
        if crc != info.CRC:
            raise self.refusal(f"{name} is damaged: its checksum is wrong")

    def _inflate(self, info: zipfile.ZipInfo) -> Iterator[bytes]:
        method = _METHODS[info.compress_type]
        if method == "Store":
            return self._packed(info, CHUNK)
        if method == "Deflate64":
            return self._inflate64(info)
        if method == "bzip2":
            return _stream(bz2.BZ2Decompressor(), self._packed(info, CHUNK))
        if method == "LZMA":
            return _stream_lzma(info, self._packed(info, CHUNK))
        if 0 < info.file_size <= _LARGEST_AT_ONCE and info.compress_size <= _LARGEST_AT_ONCE:
            packed = b"".join(self._packed(info, _LARGEST_AT_ONCE))
            return iter([cast(bytes, deflate.deflate_decompress(packed, info.file_size))])
        return _stream(zlib.decompressobj(-zlib.MAX_WBITS), self._packed(info, CHUNK))

    def _inflate64(self, info: zipfile.ZipInfo) -> Iterator[bytes]:
        try:
            from zipfile_deflate64.deflate64 import Deflate64
        except ImportError:
            raise self.refusal(
                f"{info.filename} uses Deflate64, as Windows does for large archives",
                "Install hmapdev with its `deflate64` extra, or unzip it and pack the folder.",
            ) from None
        # It takes no limit on its output, which can be 30,000 times the input.
        return map(Deflate64().decompress, self._packed(info, 1024))

    def _packed(self, info: zipfile.ZipInfo, step: int) -> Iterator[bytes]:
        header = os.pread(self._descriptor, _LOCAL_HEADER.size, info.header_offset)
        magic, name_size, extra_size = _LOCAL_HEADER.unpack(header)
        if magic != b"PK\3\4":
            raise ValueError
        start = info.header_offset + len(header) + name_size + extra_size
        end = start + info.compress_size
        while start < end:
            if not (piece := os.pread(self._descriptor, min(step, end - start), start)):
                raise EOFError
            start += len(piece)
            yield piece


def _stream(decompressor: Any, pieces: Iterator[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        while True:
            yield (chunk := decompressor.decompress(piece, CHUNK))
            if decompressor.eof:
                return
            if len(chunk) < CHUNK:
                break
            piece = getattr(decompressor, "unconsumed_tail", b"")


def _stream_lzma(info: zipfile.ZipInfo, pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Swap ZIP's header for that of an `.lzma` file: five bytes of settings, then the size."""
    first = next(pieces, b"")
    size = struct.pack("<q", -1 if info.flag_bits & _LZMA_END_MARK else info.file_size)
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_ALONE, memlimit=300 << 20)
    return _stream(decompressor, chain([first[4:9] + size + first[9:]], pieces))

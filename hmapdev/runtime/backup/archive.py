"""A backup is a `.tar.gz` of the home, whose first member gives its format."""

import gzip
import io
import itertools
import json
import os
import shutil
import stat
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

import deflate

from hmapdev.base.documents import parse_versioned
from hmapdev.base.errors import HmapError
from hmapdev.runtime.backup.contents import Contents, may_be_link
from hmapdev.runtime.home import trees

FORMAT = 1
LABEL = ".hmapdev-backup"

_CHUNK = 1 << 20
_LARGEST_HEADER = 64 << 20
# GNU tar's keys for a file with holes, of which only the rest is stored.
_SIZE, _COUNT, _MAP = (f"GNU.sparse.{key}" for key in ("size", "numblocks", "map"))

_Extents = list[tuple[int, int]]


class _Compressor(io.RawIOBase):
    """Makes a gzip member of each write. libdeflate cannot stream, but is thrice zlib's speed."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._file.write(deflate.gzip_compress(data, 1))
        return len(data)


def write(home: Path, file: BinaryIO, contents: Contents) -> None:
    """Nothing may be at work in `home`."""
    with io.BufferedWriter(_Compressor(file), _CHUNK) as stream:
        label = json.dumps({"format": FORMAT}).encode()
        member = tarfile.TarInfo(LABEL)
        member.size = len(label)
        _add(stream, member, [label])
        found = trees.walk(home, skip=contents.skip, follow=contents.follow, is_idle=True)
        for name, status in found:
            if name != LABEL:
                _add_path(stream, home / name, name, status)
        stream.write(bytes(2 * tarfile.BLOCKSIZE))


def _add_path(stream: BinaryIO, path: Path, name: str, status: os.stat_result) -> None:
    member = tarfile.TarInfo(name)
    member.mode, member.mtime = status.st_mode & 0o777, int(status.st_mtime)
    if stat.S_ISDIR(status.st_mode):
        member.type = tarfile.DIRTYPE
        _add(stream, member)
    elif stat.S_ISLNK(status.st_mode):
        member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
        _add(stream, member)
    else:
        _add_file(stream, path, member, status.st_size)


def _add_file(stream: BinaryIO, path: Path, member: tarfile.TarInfo, length: int) -> None:
    with path.open("rb", buffering=0) as file:
        extents = list(trees.extents(file.fileno(), length))
        member.size = sum(size for _, size in extents)
        if member.size < length:
            extents.append((length, 0))
            numbers = ",".join(map(str, itertools.chain(*extents)))
            keys = {_SIZE: str(length), _COUNT: str(len(extents)), _MAP: numbers}
            member.pax_headers = keys
        _add(stream, member, (chunk for each in extents for chunk in _read(file, *each)))


def _add(stream: BinaryIO, member: tarfile.TarInfo, chunks: Iterable[bytes] = ()) -> None:
    stream.write(member.tobuf(tarfile.PAX_FORMAT))
    stream.writelines(chunks)
    stream.write(bytes(-member.size % tarfile.BLOCKSIZE))


def _read(file: IO[bytes] | gzip.GzipFile, start: int, size: int) -> Iterator[bytes]:
    file.seek(start)
    while size:
        if not (chunk := file.read(min(size, _CHUNK))):
            raise HmapError(f"{file.name} ends too soon")
        size -= len(chunk)
        yield chunk


def is_backup(path: Path) -> bool:
    with suppress(gzip.BadGzipFile, zlib.error, EOFError), gzip.open(path) as stream:
        return stream.read(len(LABEL)) == LABEL.encode()
    return False


class _Stream(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        """`tarfile` would read a header of whatever size it claims."""
        if size is None or not 0 <= size <= _LARGEST_HEADER:
            raise ValueError("a header is too large")
        return super().read(size)


def extract(backup: Path, home: Path) -> None:
    """`home` holds no file. Nothing is written outside it, or through a link."""
    try:
        with _Stream(backup) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            members = iter(archive)
            label = next(members, None)
            if not (label and label.name == LABEL and label.size < _CHUNK):
                raise ValueError("`hmapdev backup` did not make it")
            parse_versioned(b"".join(_read(stream, label.offset_data, label.size)), backup, FORMAT)
            folders = {""}
            for member in members:
                _extract(stream, member, home, folders)
            _require_end(stream)
    except FileExistsError as error:
        raise _refusal(backup, f"it has {error.filename2 or error.filename} twice") from None
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise _refusal(backup, error) from None
    except (OverflowError, RecursionError):
        raise _refusal(backup, "a header is damaged") from None


def _require_end(stream: _Stream) -> None:
    """`tarfile` takes a damaged or missing header for the end. The checksum comes last."""
    if not (chunk := stream.read(_CHUNK)):
        raise ValueError("it ends too soon")
    while chunk:
        if chunk.strip(b"\0"):
            raise ValueError("a header is damaged")
        chunk = stream.read(_CHUNK)


def _refusal(backup: Path, reason: object) -> HmapError:
    return HmapError(f"{backup} is damaged, or is not a backup: {reason}")


def _extract(stream: _Stream, member: tarfile.TarInfo, home: Path, folders: set[str]) -> None:
    name, path = member.name, home / member.name
    if {"", ".", ".."} & set(name.split("/")) or os.path.dirname(name) not in folders:
        raise ValueError(f"{name[:200]!r} is not in a folder of the home")
    if member.isdir():
        path.mkdir(exist_ok="/" not in name)  # It may be a volume.
        with suppress(PermissionError):
            path.chmod(member.mode & 0o777 | stat.S_IRWXU)
        folders.add(name)
    elif member.issym() and may_be_link(name):
        path.symlink_to(member.linkname)
    elif member.isreg():
        _extract_file(stream, member, path)
    else:
        raise ValueError(f"{name[:200]!r} is neither a file nor a folder")


def _extract_file(stream: _Stream, member: tarfile.TarInfo, path: Path) -> None:
    extents = cast(_Extents | None, member.sparse) or [(0, member.size)]
    stored, place = sum(size for _, size in extents), member.offset_data
    if min(itertools.chain(*extents)) < 0:
        raise ValueError("a header is damaged")
    if stored > _CHUNK and stored > shutil.disk_usage(path.parent).free:
        raise HmapError(f"there is no room for {path}, which takes {stored >> 20:,} MiB")
    with path.open("xb") as file:
        for start, size in extents:
            file.seek(start)
            file.writelines(_read(stream, place, size))
            place += size
        file.truncate(sum(extents[-1]))
    path.chmod(member.mode & 0o777 | stat.S_IRUSR)
    os.utime(path, (member.mtime, member.mtime))

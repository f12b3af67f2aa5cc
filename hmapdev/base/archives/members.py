"""What holds for an archive of any format: its limits, and the rules on its listing."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.errors import HmapError

MAX_UNPACKED_SIZE = 1 << 30
MAX_ENTRIES = 250_000
MAX_DEPTH = 100
CHUNK = 1 << 20

_LONGEST_NAME = 1024


class ArchiveError(HmapError):
    """The archive is damaged or unsafe."""


class Member(NamedTuple):
    """A regular file. `mode` is None if the archive has no Unix permissions for it."""

    name: str
    size: int
    mode: int | None
    packed_size: int
    method: str

    @property
    def executable(self) -> bool:
        return bool((self.mode or 0) & 0o100)


class Archive(ABC):
    def __init__(self, path: Path, *, tidy: bool, keep_links: bool) -> None:
        self.path = path
        self.members: dict[str, Member] = {}
        self.links: dict[str, str] = {}
        """Where each link leads, from the archive's top. It may be nowhere, or outside."""
        self._tidy, self._keep_links = tidy, keep_links
        self._folders = {""}
        self._count = self._size = 0

    @abstractmethod
    def chunks(self, name: str) -> Iterator[bytes]:
        """A member's content, which raises rather than differ from what the listing says."""

    def read(self, name: str, limit: int = MAX_UNPACKED_SIZE) -> bytes:
        if self.members[name].size > limit:
            raise self.refusal(f"{name} is over {limit >> 20:,} MiB")
        return b"".join(self.chunks(name))

    def extract(self, root: Path, names: Collection[str], prefix: str = "") -> None:
        """Write these members into `root`, without the `prefix` of their names."""
        make_folders(root, (name.removeprefix(prefix) for name in names))
        for name in names:
            path, executable = f"{root}/{name.removeprefix(prefix)}", self.members[name].executable
            create_file(path, self.chunks(name), executable=executable)

    def refusal(self, reason: str, hint: str = "") -> ArchiveError:
        return ArchiveError(reason, file=self.path, hint=hint)

    def _check_count(self, count: int) -> None:
        if count > MAX_ENTRIES:
            raise self.refusal(f"it has over {MAX_ENTRIES:,} entries")

    def _safe_name(self, written: str) -> str:
        """Count one entry, and return its name as a relative path that stays inside."""
        self._count += 1
        self._check_count(self._count)
        parts = written.replace("\\", "/").split("/")
        if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", written):
            raise self.refusal(f"{written} would land outside the folder")
        if "\0" in written or len(written) > _LONGEST_NAME or len(parts) > MAX_DEPTH:
            raise self.refusal(f"{written[:80]!r} cannot be a file's name")
        name = "/".join(part for part in parts if part not in ("", "."))
        if name != written.removesuffix("/") and not self._tidy:
            raise self.refusal(f"{written} is not a plain path", "`hmapdev pack` repairs it.")
        return name

    def _add_link(self, name: str, target: str, start: str) -> None:
        """`target` is relative to the folder `start`."""
        if name in self.links or name in self.members:
            raise self.refusal(f"{name} is in it twice")
        self.links[name] = os.path.normpath(os.path.join(start, target))

    def _add(self, member: Member) -> None:
        self._size += member.size
        if self._size > MAX_UNPACKED_SIZE:
            raise self.refusal(f"it unpacks to over {MAX_UNPACKED_SIZE >> 20:,} MiB")
        name = member.name
        if name in self.members or name in self._folders or name in self.links:
            raise self.refusal(f"{name or '.'} is in it twice")
        self.members[name] = member
        while (name := name.rpartition("/")[0]) not in self._folders:
            if name in self.members:
                raise self.refusal(f"{name} is in it twice, as a file and as a folder")
            self._folders.add(name)
        self._check_count(len(self._folders))


def with_parents(names: Iterable[str]) -> set[str]:
    """The names, and those of the folders above them."""
    found = set()
    for name in names:
        while name and name not in found:
            found.add(name)
            name = name.rpartition("/")[0]
    return found


def make_folders(root: Path, names: Iterable[str]) -> None:
    """Create the folders that files of these names need."""
    for folder in sorted({name.rpartition("/")[0] for name in names}):
        os.makedirs(f"{root}/{folder}", exist_ok=True)


def create_file(path: str, chunks: Iterable[bytes], *, executable: bool) -> None:
    """Write a new file. It never follows a link or overwrites, even on a disk that folds case."""
    mode = 0o755 if executable else 0o644
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        for chunk in chunks:
            rest = memoryview(chunk)
            while rest:
                rest = rest[os.write(descriptor, rest) :]
    except OSError as error:
        error.filename = error.filename or path
        raise
    finally:
        os.close(descriptor)

"""What a bundle was built from, when it is built in order to be installed."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.base.validation import parse_record

# Anyone can write this file, so a home believes it only when told that the bundle was just built.
SOURCE_FILE = ".hmap/source.json"
FORMAT = 1


class Member(msgspec.Struct, frozen=True, omit_defaults=True):
    """One plugin of a set: a Python package, and the module to load from it."""

    package: str
    module: str
    version: str
    index: str
    as_of: str = ""
    """A time at which it worked with the newest packages."""
    pinned: bool = False
    previous: "Member | None" = None

    @property
    def requirement(self) -> str:
        return f"{self.package}=={self.version}"


class Source(msgspec.Struct, frozen=True):
    """A git repository, a set of plugins or, with neither, a folder."""

    format: int = FORMAT
    address: str = ""
    ref: str = ""
    """Empty for the default branch."""
    subdirectory: str = ""
    """Where in the repository the plugin is."""
    commit: str = ""
    pinned: bool = False
    """The ref is a tag or a commit."""
    index: str = ""
    """The registry that gave the address."""
    members: dict[str, Member] = {}
    python: str = ""
    """If the owner chose one."""
    lock: str = ""
    built_ns: int = 0
    follows_ns: int = 0
    """When the set that this one changes was built."""

    @property
    def is_folder(self) -> bool:
        return not (self.address or self.members)

    @property
    def revisions(self) -> set[str]:
        """What tells one build from another, where authors leave the version as it is."""
        return {each.requirement for each in self.members.values()} | ({self.commit} - {""})

    def summary(self) -> dict[str, Any]:
        members = {
            name: {key: getattr(each, key) for key in ("module", "version", "index", "pinned")}
            for name, each in self.members.items()
        }
        keys = ("address", "ref", "subdirectory", "commit", "pinned")
        return {key: getattr(self, key) for key in keys} | {"members": members}


def is_down(module: str, trouble: str) -> bool:
    """Whether a set that is unhealthy runs without that member."""
    return bool(re.search(rf"(^|[;:] ){re.escape(module)} failed: ", trouble))


def is_broken(module: str, trouble: str) -> bool:
    """One that only waits for a setting is not."""
    waits = re.search(rf"(^|[;:] ){re.escape(module)} failed: (it lacks )?the setting", trouble)
    return is_down(module, trouble) and not waits


def read_source(folder: Path) -> Source:
    """That of an unpacked bundle."""
    if not (folder / SOURCE_FILE).is_file():
        raise HmapError("the bundle does not say what it was built from")
    return parse_record((folder / SOURCE_FILE).read_bytes(), SOURCE_FILE, FORMAT, Source)


class Known(msgspec.Struct, frozen=True):
    """What a host remembers under one name."""

    version: str
    source: Source | None = None
    previous: Source | None = None
    declined: tuple[str, ...] = ()
    is_removed: bool = False


class HostFacts(msgspec.Struct, frozen=True):
    """All that whoever builds for a host must know of it."""

    platform: str
    python: str
    plugins: dict[str, Known]
    takes_unsigned: bool = True
    takes_large: bool = False


class Order(msgspec.Struct, frozen=True):
    """A build to make. It keeps to the lock of `source`, unless the project has one."""

    folder: str
    platform: str
    python: str
    source: Source
    newcomer: str = ""
    """The member of a set whose packages are to be chosen anew."""
    may_be_large: bool = False

    @property
    def root(self) -> Path:
        """The project's folder, which in a repository may lie below the top."""
        return Path(self.folder, self.source.subdirectory)


class Built(NamedTuple):
    path: str
    name: str
    warnings: list[str]
    source: Source
    packages: list[str]


class ConflictError(HmapError):
    """The members of a set need packages that exclude each other."""


Build = Callable[[Order, Path], Built]
"""Writes the bundle into the given scratch folder."""

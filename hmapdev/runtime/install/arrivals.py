"""A bundle that is offered to a home, and whether it may take a plugin's place."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hmapdev.base.errors import HmapError
from hmapdev.base.versions import version_order
from hmapdev.bundle.manifest import Manifest
from hmapdev.bundle.signing import SignerChangedError
from hmapdev.bundle.source import Source
from hmapdev.runtime.home.versions import PluginRecord


class AlreadyInstalledError(HmapError):
    def __init__(self, offered: Manifest, current: str) -> None:
        super().__init__(f"{offered.name} {current} is already installed")
        self.offered, self.current = offered, current


class DowngradeError(HmapError):
    """Whoever chose from the index could not know of a removed plugin, or of a later install."""


class Arrival(NamedTuple):
    """A bundle to install, and on what terms."""

    bundle: Path
    overwrite: bool = True
    accept_signer: bool = False
    force_start: bool = False
    """Start it even if its manifest says to wait."""
    from_index: str = ""
    project_files: Mapping[str, Path] | None = None
    """If it was built from a project just now, what that has and the bundle leaves out."""
    pin: bool = False
    """The owner asked the index for this very version."""
    snapshot: bool = True
    from_source: bool = False
    """It was built just now, so what it says of its source is true."""


class Unpacked(NamedTuple):
    arrival: Arrival
    folder: Path
    manifest: Manifest
    signer: str
    requires: dict[str, str]
    arrived_ns: int
    source: Source | None

    def require_admissible(self, record: PluginRecord) -> None:
        name, offered, arrival = self.manifest.name, self.manifest.version, self.arrival
        last = record.current.version if record.current else record.removed
        if arrival.from_index and not arrival.pin and version_order(offered) < version_order(last):
            raise DowngradeError(
                f"{name} has the data of {last}, and the index offers only {offered}",
                hint=f"To go back to that: hmapdev install {name}=={offered}",
            )
        new, old = self.source or Source(), record.source or Source()
        if new.members and old.members and new.follows_ns != old.built_ns:
            raise HmapError(f"the set {name} was changed meanwhile", hint="Try again.")
        if record.signer and record.signer != self.signer and not arrival.accept_signer:
            raise SignerChangedError(name, record.signer, self.signer)

    def noted_in(self, record: PluginRecord, *, is_first: bool) -> PluginRecord:
        record = replace(record, signer=self.signer)
        if index := self.arrival.from_index:
            pinned = self.manifest.version if self.arrival.pin else ""
            record = replace(record, index=index, pinned=pinned)
        return replace(record, installed_ns=self.arrived_ns) if is_first else record

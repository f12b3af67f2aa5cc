"""What a home remembers of each plugin: its last two versions, its signer and its origin."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.base.files import draft_of, write_atomic
from hmapdev.base.validation import parse_record
from hmapdev.base.versions import version_order
from hmapdev.bundle.source import Known, Source
from hmapdev.runtime.home import local_files, trees
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.home.trust import signer_of_folder

FORMAT = 1
_MOST_DECLINED = 50


class KeptVersion(msgspec.Struct, frozen=True):
    code: str
    """Names the folder that holds a copy of it."""
    version: str
    signer: str
    source: Source | None = None

    @property
    def revisions(self) -> set[str]:
        return self.source.revisions if self.source else set()

    def is_same(self, other: "KeptVersion | None") -> bool:
        return other is not None and other.code == self.code


class PluginRecord(msgspec.Struct, frozen=True):
    format: int = FORMAT
    current: KeptVersion | None = None
    previous: KeptVersion | None = None
    signer: str = ""
    """The key's fingerprint. Like the plugin's data, it outlasts a removal."""
    index: str = ""
    enabled: bool = False
    """The owner wants it running, whatever its `auto_start` says."""
    installed_ns: int = 0
    """When it was first installed, which an upgrade leaves as it is."""
    pinned: str = ""
    """A version that the owner asked an index for by its number."""
    rejected: str = ""
    """The newest version that it went back from, until it has that one or a later one again."""
    removed: str = ""
    """The version that was removed, whose data is still there."""
    removed_source: Source | None = None
    declined: tuple[str, ...] = ()
    """The revisions of its source that it went back from."""

    @property
    def source(self) -> Source | None:
        return self.current.source if self.current else None

    def is_reinstall(self, kept: KeptVersion) -> bool:
        """The same code again, or a build of the same number that would push out another number."""
        if self.current and (kept.revisions or self.current.revisions):
            return kept.revisions == self.current.revisions and not kept.is_same(self.previous)
        if self.current and self.previous and kept.version != self.previous.version:
            return kept.version == self.current.version or kept.is_same(self.current)
        return kept.is_same(self.current)

    def after(self, kept: KeptVersion) -> "PluginRecord":
        previous = self.previous if self.is_reinstall(kept) else self.current
        # A return to unsigned code must not open the door to unsigned upgrades.
        signer = kept.signer or self.signer
        record = msgspec.structs.replace(self, current=kept, previous=previous, signer=signer)
        left = self.current or KeptVersion("", "", "")
        return record.having_left(left.version, left.source)

    def having_left(self, version: str, source: Source | None) -> "PluginRecord":
        """Note that the plugin went from `version`, built from `source`, to the current one."""
        newest = max(self.rejected, version, key=version_order)
        is_behind = self.current and version_order(self.current.version) < version_order(newest)
        now = self.source or Source()
        undone = source.revisions if source and source.built_ns > now.built_ns else ()
        declined = [each for each in (*self.declined, *undone) if each not in now.revisions]
        return msgspec.structs.replace(
            self, rejected=newest if is_behind else "", declined=tuple(declined[-_MOST_DECLINED:])
        )

    def known(self, *, is_removed: bool) -> Known:
        if is_removed or not self.current:
            return Known(self.removed, self.removed_source, is_removed=is_removed)
        previous = self.previous.source if self.previous else None
        return Known(self.current.version, self.current.source, previous, self.declined)


class Versions:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._install_times: dict[str, int] = {}

    def record(self, name: str) -> PluginRecord:
        path = self._home.record_file(name)
        if not path.exists():  # An earlier release installed it, or someone did by hand.
            folder = self._home.plugins / name
            placed = folder.stat().st_ctime_ns if folder.exists() else 0
            return PluginRecord(signer=signer_of_folder(folder), installed_ns=placed)
        try:
            return parse_record(path.read_bytes(), path, FORMAT, PluginRecord)
        except HmapError as error:
            raise HmapError(
                f"the home's record of {name} cannot be read: {error}",
                hint=f"Delete {path} to go on without its previous version and its index.",
            ) from None

    def set_with(self, member: str, among: Iterable[str]) -> str:
        for name in among:
            with suppress(HmapError, OSError):
                if (source := self.record(name).source) and member in source.members:
                    return name
        return ""

    def installed_ns(self, name: str) -> int:
        if name not in self._install_times:
            with suppress(HmapError, OSError):  # Starting it will report the problem.
                self._install_times[name] = self.record(name).installed_ns
        return self._install_times.get(name, 0)

    def save(self, name: str, record: PluginRecord) -> None:
        path = self._home.record_file(name)
        self._install_times[name] = record.installed_ns
        path.parent.mkdir(exist_ok=True)
        write_atomic(path, msgspec.json.encode(record))
        if not self._home.is_temporary:
            trees.flush(path)

    def folder(self, name: str, kept: KeptVersion) -> Path:
        return self._home.versions / name / kept.code

    def keep(
        self, name: str, folder: Path, version: str, signer: str, source: Source | None
    ) -> KeptVersion:
        """Copy the code in `folder`. The copy lasts until a `prune` finds it in no record."""
        kept = KeptVersion(local_files.code_digest(folder), version, signer, source)
        target = self.folder(name, kept)
        if not (self._home.is_temporary or target.exists()):
            local_files.copy_code(folder, draft := draft_of(target))
            draft.rename(target)
        return kept

    def prune(self, name: str) -> None:
        folder, record_file = self._home.versions / name, self._home.record_file(name)
        if not record_file.exists():
            trees.remove(folder)
            return
        record = self.record(name)
        wanted = [self.folder(name, kept) for kept in (record.current, record.previous) if kept]
        for path in list(folder.iterdir()):
            if path.is_dir() and path not in wanted:
                trees.discard(path)

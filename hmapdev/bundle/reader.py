"""Read a bundle that nobody has vouched for."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from hmapdev.base.archives import open_archive
from hmapdev.base.archives.members import Archive
from hmapdev.base.progress import Progress
from hmapdev.bundle import rules
from hmapdev.bundle.binaries import binary_platforms
from hmapdev.bundle.filelist import (
    FILE_LIST,
    MAX_FILE_LIST_SIZE,
    SIGNATURE,
    FileList,
    parse_file_list,
)
from hmapdev.bundle.launcher import Launch, parse_launch
from hmapdev.bundle.manifest import (
    BINARY,
    MANIFEST,
    MAX_MANIFEST_SIZE,
    Manifest,
    parse_manifest,
    parse_requires,
)
from hmapdev.bundle.needs import HostNeeds
from hmapdev.bundle.parallel import run_jobs
from hmapdev.bundle.violations import BundleError, Violation

_REPAIR = "`hmapdev pack` repairs it."


@contextmanager
def open_bundle(path: Path) -> Iterator["Bundle"]:
    """Raises `ArchiveError` if the archive is unsafe. For the kernel's rules, see `violations`."""
    with open_archive(path, tidy=False) as archive:
        yield Bundle(archive)


class Bundle:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.path = archive.path
        self.members = archive.members

    def read(self, name: str) -> bytes:
        return self.archive.read(name)

    def _optional(self, name: str, limit: int) -> bytes | None:
        return self.archive.read(name, limit) if name in self.members else None

    @cached_property
    def _manifest_data(self) -> bytes | None:
        return self._optional(MANIFEST, MAX_MANIFEST_SIZE)

    @cached_property
    def file_list_data(self) -> bytes | None:
        return self._optional(FILE_LIST, MAX_FILE_LIST_SIZE)

    @cached_property
    def signature_data(self) -> bytes | None:
        return self._optional(SIGNATURE, MAX_MANIFEST_SIZE)

    @cached_property
    def manifest(self) -> Manifest:
        if self._manifest_data is None:
            raise BundleError(self.violations(), f"{self.path} is not a bundle")
        return parse_manifest(self._manifest_data, f"{self.path}: {MANIFEST}")

    @property
    def requires(self) -> dict[str, str]:
        return parse_requires(self._manifest_data or b"{}", f"{self.path}: {MANIFEST}")

    @cached_property
    def file_list(self) -> FileList | None:
        """None for a bundle that another tool made."""
        data = self.file_list_data
        return None if data is None else parse_file_list(data, f"{self.path}: {FILE_LIST}")

    def targets(self) -> list[str]:
        """The `os/arch` platforms that it runs on, or none if it runs anywhere."""
        if self.manifest.platforms:
            prefix = f"{BINARY}."
            endings = (n.removeprefix(prefix) for n in self.members if n.startswith(prefix))
            return sorted(ending.replace(".", "/") for ending in endings)
        if self.file_list and self.file_list.record.targets:
            return list(self.file_list.record.targets)
        if self.manifest.entry == BINARY and BINARY in self.members:
            return [str(platform) for platform in binary_platforms(self._head(BINARY))]
        return []

    @cached_property
    def launch(self) -> Launch | None:
        """None unless it is a Python bundle."""
        return parse_launch(self._head, self.path)

    @property
    def needs(self) -> HostNeeds:
        needs = self.launch.needs if self.launch else HostNeeds()
        return needs._replace(platforms=tuple(self.targets()))

    def _head(self, name: str) -> bytes:
        chunks = self.archive.chunks(name) if name in self.members else ()
        return next(filter(None, chunks), b"")

    def violations(self) -> list[Violation]:
        """Every reason that any kernel would have to refuse it."""
        members = self.members.values()
        sizes = {member.name: member.packed_size for member in members}
        return [
            *rules.size_violations(sizes, rules.MAX_BUNDLE_SIZE, self.path.stat().st_size),
            *rules.content_violations(self.members, self._manifest_data),
            *(
                Violation("compression", m.name, f"the kernel cannot read {m.method}", _REPAIR)
                for m in members
                if m.method not in ("Store", "Deflate")
            ),
        ]

    def cautions(self) -> list[Violation]:
        """What only some kernels refuse."""
        return rules.size_cautions(self.path.stat().st_size)

    def digests(self, progress: Progress | None = None) -> dict[str, str]:
        """Read every file, and return its SHA-256."""
        found: dict[str, str] = {}

        def work(name: str) -> None:
            for _ in self.hashed_chunks(name, found):
                pass

        run_jobs(work, ((member.size, name) for name, member in self.members.items()), progress)
        return found

    def hashed_chunks(self, name: str, digests: dict[str, str]) -> Iterator[bytes]:
        """A file's content. At its end, its SHA-256 is put in `digests`."""
        digest = hashlib.sha256()
        for chunk in self.archive.chunks(name):
            digest.update(chunk)
            yield chunk
        digests[name] = digest.hexdigest()

    def differences(self, digests: Mapping[str, str]) -> list[Violation]:
        """How the files, given their actual digests, differ from the file list if there is one."""
        if (listed := self.file_list) is None:
            return []
        found = []
        for name in sorted({*self.members, *listed.digests} - {FILE_LIST, SIGNATURE}):
            if name not in self.members:
                found.append(Violation("file-removed", name, "was removed"))
            elif name not in listed.digests:
                found.append(Violation("file-added", name, "was added"))
            elif digests[name] != listed.digests[name]:
                found.append(Violation("file-changed", name, "was changed"))
            elif self.members[name].executable != (name in listed.executables):
                found.append(Violation("file-changed", name, "had its execute bit changed"))
        return found

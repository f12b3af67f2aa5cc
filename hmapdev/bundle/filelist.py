"""`.hmap/files.json`: what a bundle holds and what it was built with."""

import json
from typing import NamedTuple

from msgspec import Struct

from hmapdev import __version__
from hmapdev.base.validation import parse_record

FILE_LIST = ".hmap/files.json"
SIGNATURE = ".hmap/signature.json"
MAX_FILE_LIST_SIZE = 64 << 20
FORMAT = 1


class Record(NamedTuple):
    """How a bundle was built. `targets` are `os/arch`; none means that it runs anywhere."""

    targets: tuple[str, ...] = ()
    sdk_digest: str = ""
    hmapdev: str = __version__
    approved: tuple[str, ...] = ()
    """Files that look private and ship by the author's wish. A folder's name ends in a slash."""

    def approves(self, name: str) -> bool:
        return any(
            name == each or (each.endswith("/") and name.startswith(each)) for each in self.approved
        )


class FileList(NamedTuple):
    record: Record
    digests: dict[str, str]
    executables: frozenset[str]

    def encode(self) -> bytes:
        document = {
            "format": FORMAT,
            "targets": sorted(self.record.targets),
            "sdk_digest": self.record.sdk_digest,
            "hmapdev": self.record.hmapdev,
            **({"approved": sorted(self.record.approved)} if self.record.approved else {}),
            "executables": sorted(self.executables),
            "files": dict(sorted(self.digests.items())),
        }
        # A line per file. `indent` would switch to the slow encoder.
        return json.dumps(document, ensure_ascii=False, separators=(",\n", ": ")).encode()


class _Stored(Struct):
    files: dict[str, str]
    executables: frozenset[str]
    targets: tuple[str, ...]
    sdk_digest: str
    hmapdev: str
    approved: tuple[str, ...] = ()


def parse_file_list(data: bytes, source: str) -> FileList:
    stored = parse_record(data, source, FORMAT, _Stored)
    record = Record(stored.targets, stored.sdk_digest, stored.hmapdev, stored.approved)
    return FileList(record, stored.files, stored.executables)

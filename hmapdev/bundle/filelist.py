"""`.hmap/files.json`: what a bundle holds and what it was built with."""

import json
from typing import NamedTuple

from hmapdev import __version__
from hmapdev.base.documents import parse_versioned
from hmapdev.base.errors import HmapError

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


def parse_file_list(data: bytes, source: str) -> FileList:
    match {"approved": []} | parse_versioned(data, source, FORMAT):
        case {
            "files": dict(files),
            "executables": list(executables),
            "targets": list(targets),
            "sdk_digest": str(sdk_digest),
            "hmapdev": str(hmapdev),
            "approved": list(approved),
        } if all(
            isinstance(item, str) for item in (*files.values(), *executables, *targets, *approved)
        ):
            record = Record(tuple(targets), sdk_digest, hmapdev, tuple(approved))
            return FileList(record, files, frozenset(executables))
    raise HmapError(f"{source} is damaged")

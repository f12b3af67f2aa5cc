"""The Python packages in a bundle: their sizes, and who needs each."""

import csv
import json
import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from hmapdev.base.documents import parse_versioned
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.filelist import MAX_FILE_LIST_SIZE
from hmapdev.bundle.launcher import LIBRARY

if TYPE_CHECKING:
    from hmapdev.bundle.reader import Bundle

PACKAGES_RECORD = ".hmap/packages.json"
FORMAT = 1
# Stands among the names of packages for what needs a direct dependency.
PLUGIN = "the plugin"

_RECORD = re.compile(rf"({re.escape(LIBRARY)}[\w-]*)/([^/]+)-([^/-]+)\.dist-info/RECORD")


class BundledPackage(NamedTuple):
    name: str
    version: str
    needed_by: list[str]
    """Empty in a bundle of hmapdev 0.1.0."""
    files: list[str]


def packages_record(needed_by: Mapping[str, Collection[str]]) -> Entry:
    parents = {name: sorted(needed_by[name]) for name in sorted(needed_by)}
    return Entry(PACKAGES_RECORD, json.dumps({"format": FORMAT, "needed_by": parents}).encode())


def packages_in(bundle: "Bundle") -> list[BundledPackage]:
    needed_by = _needed_by(bundle)
    found: dict[tuple[str, str], BundledPackage] = {}
    for record in filter(None, map(_RECORD.fullmatch, bundle.members)):
        folder, name, version = record[1], re.sub(r"[-_.]+", "-", record[2]).lower(), record[3]
        blank = BundledPackage(name, version, needed_by.get(name, []), [])
        text = bundle.archive.read(record[0], MAX_FILE_LIST_SIZE).decode(errors="replace")
        lines = (line for line in text.splitlines() if 0 < len(line) < csv.field_size_limit())
        names = {f"{folder}/{next(csv.reader([line]))[0]}" for line in lines}
        found.setdefault((name, version), blank).files.extend(names & bundle.members.keys())
    return list(found.values())


def _needed_by(bundle: "Bundle") -> dict[str, list[str]]:
    if PACKAGES_RECORD in bundle.members:
        data = bundle.archive.read(PACKAGES_RECORD, MAX_FILE_LIST_SIZE)
        match parse_versioned(data, f"{bundle.path}: {PACKAGES_RECORD}", FORMAT):
            case {"needed_by": dict(parents)}:
                lists = {name: each for name, each in parents.items() if isinstance(each, list)}
                return {name: list(map(str, each)) for name, each in lists.items()}
    return {}

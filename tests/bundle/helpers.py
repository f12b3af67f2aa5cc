"""Bundles and zips for tests."""

import json
import struct
import warnings
import zipfile
import zlib

from hmapdev.bundle.entries import Entry
from hmapdev.bundle.signing import examine
from hmapdev.bundle.violations import enforce
from hmapdev.bundle.writer import Writer

ELF = {
    "amd64": b"\x7fELF\2\1\1".ljust(18, b"\0") + b"\x3e\0",
    "riscv64": b"\x7fELF\2\1\1".ljust(18, b"\0") + b"\xf3\0",
}


def manifest(**fields):
    return json.dumps({"name": "demo", "version": "1.0", "entry": "plugin.bin", **fields}).encode()


def plugin(files=None):
    """`{name: content}` of a valid plugin. A content of None takes a file out."""
    files = {"plugin.json": manifest(), "plugin.bin": b"#!/bin/sh\n", **(files or {})}
    return {name: content for name, content in files.items() if content is not None}


def entries(files=None):
    return [Entry(name, source, name == "plugin.bin") for name, source in plugin(files).items()]


def write_bundle(path, files=None, record=None):
    return Writer(path.parent).write(path, entries(files), record).path


def write_zip(path, files, method=zipfile.ZIP_DEFLATED, system=3, mode=0o100644):
    """`files` is a dict, or a list of pairs where names repeat."""
    with zipfile.ZipFile(path, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content in files.items() if isinstance(files, dict) else files:
            info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = system, mode << 16
            archive.writestr(info, content, method)
    return path


def raw_zip(path, *members):
    """Each member is its name, method, packed data, declared content and flags, unchecked."""
    body = directory = b""
    for name, method, packed, content, flags in members:
        sizes = zlib.crc32(content), len(packed), len(content), len(name), 0
        shared = struct.pack("<HHHIIIIHH", 20, flags, method, 0x210000, *sizes)
        directory += b"PK\1\2\x14\0" + shared + struct.pack("<HHHII", 0, 0, 0, 0, len(body)) + name
        body += b"PK\3\4" + shared + name + packed
    end = struct.pack("<HHHHIIH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    path.write_bytes(body + directory + b"PK\5\6" + end)
    return path


def stored(name, content):
    return name, 0, content, content, 0


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def modes(path):
    with zipfile.ZipFile(path) as archive:
        return {info.filename: info.external_attr >> 16 & 0o777 for info in archive.infolist()}


def alter(path, changes, new_modes=None):
    """Rewrite a bundle as an ordinary zip tool would. A content of None takes a file out."""
    files, kept_modes = {**contents(path), **changes}, {**modes(path), **(new_modes or {})}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            if content is not None:
                info = zipfile.ZipInfo(name)
                info.external_attr = kept_modes.get(name, 0o644) << 16
                archive.writestr(info, content)
    return path


def verify(path, trusted=()):
    enforce(examine(path, trusted).violations)

"""Make an interpreter that runs from any folder out of the files of conda packages.

Nothing is run, so any machine makes the same files. An installer would write its folder into some
binaries. That would break their signatures on macOS, so the launcher sets variables instead.
"""

import json
import re
import struct
from collections.abc import Iterable, Iterator, Mapping

from hmapdev.base.errors import HmapError
from hmapdev.build.standalone.needs import LEFT_OUT_MODULES
from hmapdev.bundle.launcher import INTERPRETER_PROGRAM

Files = dict[str, bytes]

_LEFT_OUT = re.compile(
    rf"(__pycache__/|lib-dynload/_?)?({'|'.join(LEFT_OUT_MODULES)})[./_].*"
    r"|lib-dynload/(_test|_xxtest|_ctypes_test|xx).*"
    r"|(site-packages|config-[^/]+|(.+/)?tests?)/.*|.*\.orig"
)
_LIBRARY = r"lib[\w+.-]{1,60}\.(?:so[.\d]*|dylib)"
# As ELF's table of strings and Mach-O's load commands both spell one.
_LIBRARY_NAME = re.compile(rf"{_LIBRARY}(?=\0)".encode())
_LICENCES = ("info/licenses/", "share/licenses/")
_FOR_WHEELS = ("libgcc_s.so.1", "libstdc++.so.6")
_HEADING = """\
This Python is made of files from these conda-forge packages, whose licences are beside this list.
Each package holds its recipe, in info/recipe, which gives the address of its source.
"""
_UNCHECKED_HASH = struct.pack("<I8x", 1)


def assemble(python: str, packages: Mapping[str, Files]) -> Files:
    """The interpreter's folder, from the files of each package by its name."""
    found = {name: data for files in packages.values() for name, data in files.items()}
    if (program := f"bin/python{python}") not in found:
        raise HmapError(f"the locked packages hold no Python {python}", hint="Delete plg.lock.")
    files = {name: _content(name, found[name]) for name in found if _is_carried(name, python)}
    files[INTERPRETER_PROGRAM] = _content(program, found[program])
    binaries = [files[name] for name in files if name.endswith((INTERPRETER_PROGRAM, ".so"))]
    files |= _libraries(binaries, found)
    taken = {program, *files}
    used = {package: own for package, own in packages.items() if not taken.isdisjoint(own)}
    return files | dict(_licences(used))


def may_need(name: str, python: str) -> bool:
    """Whether `assemble` may use a package's file of this name."""
    if name in (f"bin/python{python}", "info/index.json") or name.startswith(_LICENCES):
        return True
    return _is_carried(name, python) or bool(re.fullmatch(f"lib/{_LIBRARY}", name))


def _is_carried(name: str, python: str) -> bool:
    if name.startswith(standard := f"lib/python{python}/"):
        return not _LEFT_OUT.fullmatch(name.removeprefix(standard))
    is_zone = name.startswith("share/zoneinfo/") and not name.startswith("share/zoneinfo/build/")
    return is_zone or name == "ssl/cacert.pem"


def _content(name: str, data: bytes) -> bytes:
    if name.endswith(".pyc"):
        # Unpacking gives the source a new time, and Python would compile it at every start.
        return data[:4] + _UNCHECKED_HASH + data[16:]
    return _stripped(data) if data.startswith(b"\x7fELF\x02\x01") else data


def _stripped(elf: bytes) -> bytes:
    """Only what the loader maps, of a 64-bit ELF file. Symbols for debuggers are most of it."""
    table, size, count = struct.unpack_from("<Q14xHH", elf, 32)
    segments = [struct.unpack_from("<8xQ16xQ", elf, table + size * n) for n in range(count)]
    spans = [(0, 64), (table, size * count), *segments]
    kept = bytearray(max(start + length for start, length in spans if length))
    for start, length in spans:
        kept[start : start + length] = elf[start : start + length]
    kept[40:48], kept[60:64] = bytes(8), bytes(4)  # There are no sections any more.
    return bytes(kept)


def _libraries(binaries: Iterable[bytes], found: Files) -> Iterator[tuple[str, bytes]]:
    """Each one that they load, under the name that they ask for, since a bundle has no links."""
    pending = [*_FOR_WHEELS, *(name for binary in binaries for name in _named_in(binary))]
    unseen = dict(found)
    while pending:
        if (data := unseen.pop(name := f"lib/{pending.pop()}", None)) is not None:
            yield name, (content := _content(name, data))
            # A library for macOS also names itself, perhaps by another of its links.
            pending += [each for each in _named_in(content) if found.get(f"lib/{each}") is not data]


def _named_in(binary: bytes) -> list[str]:
    return [name.decode() for name in _LIBRARY_NAME.findall(binary)]


def _licences(packages: Mapping[str, Files]) -> Iterator[tuple[str, bytes]]:
    lines = [_HEADING]
    for package, files in sorted(packages.items()):
        about = json.loads(files["info/index.json"])
        licence = about.get("license", "no licence is named")
        lines.append(f"{about['name']} {about['version']} ({about['build']}): {licence}")
        for name, data in files.items():
            if name.startswith(_LICENCES):
                yield f"licenses/{package}/{name.split('/', 2)[2]}", data
    # The launcher knows a carried Python by this file.
    yield "licenses/standalone.txt", "\n".join([*lines, ""]).encode()

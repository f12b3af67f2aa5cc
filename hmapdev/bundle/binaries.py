"""Tell from its header which platforms an executable runs on."""

import struct

from hmapdev.base.platforms import Platform

HEADER_SIZE = 256

_ELF_MACHINES = {3: "386", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64", 258: "loong64"}
_ELF_FREEBSD = 9
_MACH_CPUS = {0x01000007: "amd64", 0x0100000C: "arm64"}


def binary_platforms(start: bytes) -> list[Platform]:
    """From a file's first `HEADER_SIZE` bytes. None for a script, or a processor we don't know."""
    header = start[:HEADER_SIZE].ljust(HEADER_SIZE, b"\0")
    if header.startswith(b"\x7fELF"):
        arch = _ELF_MACHINES.get(int.from_bytes(header[18:20], "little"))
        return [Platform("freebsd" if header[7] == _ELF_FREEBSD else "linux", arch)] if arch else []
    if header.startswith(b"MZ"):
        return [Platform("windows", "amd64")]
    if header.startswith(b"\xcf\xfa\xed\xfe"):
        cpus = [int.from_bytes(header[4:8], "little")]
    elif header.startswith(b"\xca\xfe\xba\xbe"):  # A universal binary.
        count = int.from_bytes(header[4:8], "big")
        cpus = [cpu for (cpu,) in struct.iter_unpack(">I16x", header[8:248])][:count]
    else:
        return []
    return [Platform("darwin", _MACH_CPUS[cpu]) for cpu in cpus if cpu in _MACH_CPUS]

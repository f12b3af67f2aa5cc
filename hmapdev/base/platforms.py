"""Operating systems and processors, under the names that the kernel uses."""

import os
from typing import NamedTuple

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class Platform(NamedTuple):
    os: str
    arch: str

    def __str__(self) -> str:
        return f"{self.os}/{self.arch}"


def host_platform() -> Platform:
    system = os.uname()
    return Platform(system.sysname.lower(), _ARCHITECTURES.get(system.machine, system.machine))

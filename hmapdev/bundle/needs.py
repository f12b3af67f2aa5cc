"""What a bundle needs of its host, and whether this machine has it."""

import os
import platform
import sys
from typing import Annotated, NamedTuple, Self

from msgspec import Meta

from hmapdev.base import pythons
from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.platforms import Platform, host_platform
from hmapdev.base.validation import validate

_Platform = Annotated[str, Meta(pattern=r"\A\w+/\w+\Z")]
_Python = Annotated[str, Meta(pattern=r"\A3\.\d\d?\+?\Z")]
_Floor = Annotated[str, Meta(pattern=r"\A(\d{1,4}\.\d{1,4})?\Z")]


class HostNeeds(NamedTuple):
    """An empty field asks for nothing."""

    platforms: tuple[_Platform, ...] = ()
    """Each is `os/arch`, and any one will do."""
    python: tuple[_Python, ...] = ()
    """Each is `3.X`, or `3.X+` for that one and all later, and any one will do."""
    glibc: _Floor = ""
    """The oldest version, on Linux."""
    macos: _Floor = ""
    """The oldest version, on a Mac."""

    @classmethod
    def parse(cls, document: object, source: object) -> Self:
        """From JSON that `_asdict` gave, but that nobody has vouched for."""
        if isinstance(document, dict):
            known = {key: document[key] for key in cls._fields if key in document}
            values, flaws = validate(known, cls)
            if not flaws:
                return cls(**values)
        raise HmapError(f"{source} is damaged")

    def __str__(self) -> str:
        """All but the platforms, which a bundle's name already tells."""
        parts = [f"Python {pythons.in_prose(self.python)}"] if self.python else []
        floors = {"glibc": self.glibc, "macOS": self.macos}
        parts += [f"{system} {floor} or later" for system, floor in floors.items() if floor]
        return "; ".join(parts)


class Machine(NamedTuple):
    platform: Platform
    version: str
    """Of glibc on Linux, where it is empty for another C library, and of macOS on a Mac."""


def this_machine() -> Machine:
    if sys.platform == "darwin":
        return Machine(host_platform(), platform.mac_ver()[0])
    try:
        return Machine(host_platform(), str(os.confstr("CS_GNU_LIBC_VERSION")).split()[1])
    except (OSError, ValueError, IndexError):
        return Machine(host_platform(), "")


def unmet_need(
    needs: HostNeeds, subject: object, machine: Machine | None = None
) -> HmapError | None:
    """Why the bundle `subject` cannot run here, or None if it can."""
    platform, version = machine or this_machine()
    if needs.platforms and str(platform) not in needs.platforms:
        return HmapError(
            f"{subject} is built for {', '.join(needs.platforms)}, and this machine is {platform}",
            hint=f"Use the bundle that `hmapdev build --target {platform}` makes.",
        )
    system, floor = ("macOS", needs.macos) if platform.os == "darwin" else ("glibc", needs.glibc)
    if floor and not version and system == "glibc":
        return HmapError(
            f"{subject} needs glibc {floor} or later, and this machine has another C library",
            hint="It does not run on musl, as in Alpine. Use Debian, Ubuntu or the like.",
        )
    # A Python that was built for macOS 10 is told 10.16 by every later one.
    if floor and version not in ("", "10.16") and _numbers(version) < _numbers(floor):
        return HmapError(
            f"{subject} needs {system} {floor} or later, and this machine has {version}",
            hint="Upgrade the system, or build with older versions of the packages.",
        )
    if needs.python and not pythons.find_python(pythons.minors_in(needs.python)):
        return missing_python(needs, subject)
    return None


def unmet_by_kernel(
    needs: HostNeeds, subject: object, target: str | None, python: str | None
) -> HmapError | None:
    """As `unmet_need`, on a machine of which only the user can tell us."""
    minors = pythons.minors_in(needs.python) or pythons.ALL_MINORS
    if (needs.platforms and not target) or (minors != pythons.ALL_MINORS and not python):
        raise UsageError(
            f"{subject} does not run everywhere, and a kernel does not say what it runs on",
            hint="Say it, as in: --target linux/amd64 --python 3.11",
        )
    if needs.platforms and target not in needs.platforms:
        return HmapError(f"{subject} is built for {', '.join(needs.platforms)}, not {target}")
    if python and python not in (f"3.{minor}" for minor in minors):
        why = f"{subject} needs Python {pythons.in_prose(needs.python)}"
        return HmapError(why, hint=pythons.CARRY_ONE)
    return None


def missing_python(needs: HostNeeds, subject: object) -> HmapError:
    program = f"python{needs.python[0].removesuffix('+')}"
    return HmapError(
        f"{subject} needs Python {pythons.in_prose(needs.python)}, "
        f"and there is no working {program} on PATH",
        hint=f"Install it, or use a bundle that was built with --python 3.{sys.version_info[1]}.\n"
        + pythons.CARRY_ONE,
    )


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]

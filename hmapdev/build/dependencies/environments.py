"""A platform and a Python: what one set of packages is chosen for."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

from hmapdev.base.platforms import Platform

# The oldest systems that wheels are chosen for.
GLIBC_FLOOR, MACOS_FLOOR = (2, 28), (13, 0)

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_OLD_MANYLINUX = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
_IN_MAC_WHEELS = {
    "amd64": ("x86_64", "universal2", "universal", "intel", "fat64", "fat3"),
    "arm64": ("arm64", "universal2"),
}
_TELLING_MARKERS = ("python_version", "sys_platform", "platform_machine")

Floor = tuple[int, ...]
"""The oldest glibc or macOS that something runs on. Empty if any will do."""


class Environment(NamedTuple):
    platform: Platform
    minor: int

    def __str__(self) -> str:
        return f"{self.platform} and Python 3.{self.minor}"

    @property
    def uv_options(self) -> list[str]:
        is_mac = self.platform.os == "darwin"
        system = "apple-darwin" if is_mac else "manylinux_{}_{}".format(*GLIBC_FLOOR)
        return [f"--python-platform={self._machine}-{system}", f"--python-version=3.{self.minor}"]

    @property
    def _machine(self) -> str:
        return _MACHINES.get(self.platform.arch, self.platform.arch)

    @property
    def markers(self) -> dict[str, str]:
        is_apple_silicon = self.platform == ("darwin", "arm64")
        return {
            "os_name": "posix",
            "sys_platform": self.platform.os,
            "platform_system": self.platform.os.title(),
            "platform_machine": "arm64" if is_apple_silicon else self._machine,
            "platform_release": "",
            "platform_version": "",
            "implementation_name": "cpython",
            "implementation_version": f"3.{self.minor}.0",
            "platform_python_implementation": "CPython",
            "python_version": f"3.{self.minor}",
            "python_full_version": f"3.{self.minor}.0",
        }

    def matches(self, marker: str) -> bool:
        return not marker or _evaluate(marker, self)

    def floor_of(self, tags: Iterable[str]) -> Floor | None:
        """What a wheel with these tags needs here, or None if it does not run here."""
        floors = []
        for tag in tags:
            for python, abi, system in product(*(part.split(".") for part in tag.split("-"))):
                floor = self._system_floor(system)
                if floor is not None and self._has_python(python, abi):
                    floors.append(floor)
        return min(floors, default=None)

    def _has_python(self, python: str, abi: str) -> bool:
        if (python.startswith("py") and abi == "none") or abi == "abi3":
            return python[2:3] == "3" and int(python[3:] or 0) <= self.minor
        return python == f"cp3{self.minor}" and abi in (python, "none")

    def _system_floor(self, system: str) -> Floor | None:
        if system == "any":
            return ()
        if self.platform.os == "darwin":
            found = re.fullmatch(r"macosx_(\d+)_(\d+)_(\w+)", system)
            is_ours = found and found[3] in _IN_MAC_WHEELS[self.platform.arch]
            floor, limit = _numbers(found) if is_ours else None, MACOS_FLOOR
        else:
            kind = system.removesuffix(f"_{self._machine}")
            # A wheel for plain `linux` was linked against some glibc, but does not say which.
            named = {**_OLD_MANYLINUX, "linux": GLIBC_FLOOR}.get(kind)
            found = re.fullmatch(r"manylinux_(\d+)_(\d+)", kind)
            floor, limit = named or _numbers(found), GLIBC_FLOOR
        return floor if floor and floor <= limit else None


def _numbers(found: re.Match[str] | None) -> Floor | None:
    return (int(found[1]), int(found[2])) if found else None


@cache
def _evaluate(marker: str, environment: Environment) -> bool:
    from packaging.markers import Marker

    return Marker(marker).evaluate(environment.markers)


def marker_for(chosen: Collection[Environment], among: Collection[Environment]) -> str:
    """A short marker that holds in `chosen`, and in no other of `among`."""
    others = [each.markers.items() for each in among if each not in chosen]
    if not others:
        return ""
    terms = {_term(environment, others): None for environment in sorted(chosen)}
    return " or ".join(
        f"({term})" if " and " in term and len(terms) > 1 else term for term in terms
    )


def _term(environment: Environment, others: Sequence[Collection[tuple[str, str]]]) -> str:
    facts = [(key, environment.markers[key]) for key in _TELLING_MARKERS]

    def is_telling(some: Iterable[tuple[str, str]]) -> bool:
        return not any(all(fact in other for fact in some) for other in others)

    fewest = next(filter(is_telling, [*combinations(facts, 1), *combinations(facts, 2)]), facts)
    return " and ".join(f"{key} == '{value}'" for key, value in fewest)

"""Tell which other Pythons and platforms a set of installed packages also works on."""

from collections.abc import Sequence
from email.parser import HeaderParser
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, parse_tag
from packaging.utils import canonicalize_name

from hmapdev.base.platforms import Platform
from hmapdev.build.dependencies.uv import MACHINES

_parse = cache(Requirement)


class Wheel(NamedTuple):
    name: str
    version: str
    tags: frozenset[Tag]
    requires_python: str
    requires: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def is_pure(self) -> bool:
        return any(tag.platform == "any" for tag in self.tags)


def read_wheel(info: Path) -> Wheel:
    """From a package's `.dist-info` folder."""
    metadata, wheel = (
        HeaderParser().parsestr((info / name).read_text("utf-8", "replace").partition("\n\n")[0])
        for name in ("METADATA", "WHEEL")
    )
    return Wheel(
        canonicalize_name(metadata["Name"]),
        metadata["Version"],
        frozenset(tag for text in wheel.get_all("Tag", []) for tag in parse_tag(text.strip())),
        metadata.get("Requires-Python", ""),
        tuple(metadata.get_all("Requires-Dist", [])),
    )


def satisfies(
    wheels: Sequence[Wheel], requirements: Sequence[str], platform: Platform, minor: int
) -> bool:
    """Whether `wheels` run on Python 3.`minor`, and hold all that is required there."""
    try:
        return all(_runs_on(wheel, minor) for wheel in wheels) and _is_complete(
            {wheel.name: wheel for wheel in wheels}, requirements, _environment(platform, minor)
        )
    except ValueError:  # Metadata that only uv can make sense of promises nothing.
        return False


def _runs_on(wheel: Wheel, minor: int) -> bool:
    def fits(tag: Tag) -> bool:
        if tag.interpreter.startswith("py") or tag.abi == "abi3":
            return tag.interpreter[2:3] == "3" and int(tag.interpreter[3:] or 0) <= minor
        return tag.interpreter == f"cp3{minor}"

    return any(map(fits, wheel.tags)) and f"3.{minor}.0" in SpecifierSet(wheel.requires_python)


def _is_complete(
    wheels: dict[str, Wheel], requirements: Sequence[str], environment: dict[str, str]
) -> bool:
    pending = [(text, "") for text in requirements]
    visited: set[tuple[str, str]] = set()
    while pending:
        text, extra = pending.pop()
        if not extra and "extra ==" in text and " or " not in text:
            continue  # Most lines are like this, and parsing them is slow.
        needed = _parse(text)
        if needed.marker and not needed.marker.evaluate(environment | {"extra": extra}):
            continue
        wheel = wheels.get(canonicalize_name(needed.name))
        if not wheel or not needed.specifier.contains(wheel.version, prereleases=True):
            return False
        for wanted in {(wheel.name, each) for each in ("", *needed.extras)} - visited:
            visited.add(wanted)
            pending += [(line, wanted[1]) for line in wheel.requires]
    return True


def _environment(platform: Platform, minor: int) -> dict[str, str]:
    is_apple_silicon = platform == ("darwin", "arm64")
    return {
        "os_name": "posix",
        "sys_platform": platform.os,
        "platform_system": platform.os.title(),
        "platform_machine": "arm64" if is_apple_silicon else MACHINES.get(platform.arch, ""),
        "platform_release": "",
        "platform_version": "",
        "implementation_name": "cpython",
        "implementation_version": f"3.{minor}.0",
        "platform_python_implementation": "CPython",
        "python_version": f"3.{minor}",
        "python_full_version": f"3.{minor}.0",
    }

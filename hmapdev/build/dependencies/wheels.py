"""Read installed packages: who needs each, and which other Pythons and platforms they work on."""

from collections.abc import Collection, Sequence
from email.parser import HeaderParser
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from hmapdev.build.dependencies.environments import Environment
from hmapdev.bundle.packages import PLUGIN
from hmapdev.project.packages import package_name

_parse = cache(Requirement)


class Wheel(NamedTuple):
    name: str
    version: str
    tags: tuple[str, ...]
    requires_python: str
    requires: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def is_pure(self) -> bool:
        return any(tag.endswith("-any") for tag in self.tags)


def read_wheel(info: Path) -> Wheel:
    """From a package's `.dist-info` folder."""
    metadata, wheel = (
        HeaderParser().parsestr((info / name).read_text("utf-8", "replace").partition("\n\n")[0])
        for name in ("METADATA", "WHEEL")
    )
    return Wheel(
        package_name(metadata["Name"]),
        metadata["Version"],
        tuple(tag.strip() for tag in wheel.get_all("Tag", []) if tag.count("-") == 2),
        metadata.get("Requires-Python", ""),
        tuple(metadata.get_all("Requires-Dist", [])),
    )


class Graph(NamedTuple):
    needed_by: dict[str, set[str]]
    """For each package that is required, whether or not it is there."""
    is_exact: bool
    """Whether every requirement was understood, and is met by the version that is there."""


def follow(
    wheels: Sequence[Wheel],
    requirements: Sequence[str],
    excluded: Collection[str],
    environment: Environment,
) -> Graph:
    by_name, markers = {wheel.name: wheel for wheel in wheels}, environment.markers
    needed_by: dict[str, set[str]] = {}
    is_exact = True
    pending = [(PLUGIN, text, "") for text in requirements]
    visited: set[tuple[str, str]] = set()
    while pending:
        parent, text, extra = pending.pop()
        if not extra and "extra ==" in text and " or " not in text:
            continue  # Most lines are like this, and parsing them is slow.
        try:
            needed = _parse(text)
            applies = not needed.marker or needed.marker.evaluate(markers | {"extra": extra})
        except ValueError:  # Metadata that only uv can make sense of promises nothing.
            applies = is_exact = False
        name = package_name(text)
        if not applies or name in excluded:
            continue
        needed_by.setdefault(name, set()).update({parent} - {name})
        wheel = by_name.get(name)
        if not wheel or not needed.specifier.contains(wheel.version, prereleases=True):
            is_exact = False
        for each in ("", *needed.extras):
            if wheel and (name, each) not in visited:
                visited.add((name, each))
                pending += [(name, line, each) for line in wheel.requires]
    return Graph(needed_by, is_exact)


def runs_in(wheel: Wheel, environment: Environment) -> bool:
    try:
        allows = f"3.{environment.minor}.0" in SpecifierSet(wheel.requires_python)
    except ValueError:
        return False
    return allows and environment.floor_of(wheel.tags) is not None

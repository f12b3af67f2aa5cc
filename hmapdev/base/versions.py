"""Put versions in order, whoever wrote them: a plugin's author, an SDK's tag, Go or a framework."""

import re
from typing import NamedTuple

_VERSION = re.compile(r"\s*[vV]?([0-9]{1,18}(?:\.[0-9]{1,18})*)?([^+]*)")
_BEFORE_RELEASE, _RELEASE, _AFTER_RELEASE = range(3)


class VersionOrder(NamedTuple):
    """Compares as the versions do."""

    is_numbered: bool
    numbers: tuple[int, ...]
    stage: int
    suffix: tuple[tuple[str, int], ...]


def release_numbers(version: str) -> tuple[int, ...]:
    """(1, 21) for "v1.21rc2", and none for a name such as "main"."""
    return _split(version)[0]


def version_order(version: str) -> VersionOrder:
    """Any text has a place: main < 1.2rc2 < 1.2rc10 < 1.2 == v1.2.0+local < 1.2.post1 < 1.10."""
    numbers, suffix = _split(version)
    is_numbered = bool(numbers)
    while numbers and numbers[-1] == 0:
        numbers = numbers[:-1]
    pieces = re.findall(r"([^\W\d_]*)[-_.]?([0-9]{0,18})", suffix.lower())
    words = tuple((word, int(number or 0)) for word, number in pieces if word or number)
    if not words:
        stage = _RELEASE
    elif words[0][0] == "post":
        stage = _AFTER_RELEASE
    else:
        stage = _BEFORE_RELEASE
    return VersionOrder(is_numbered, numbers, stage, words)


def is_prerelease(version: str) -> bool:
    return version_order(version).stage == _BEFORE_RELEASE


def satisfies(version: str, specifier: str) -> bool:
    """`specifier` is PEP 440's. An empty one takes any version, however it is spelt."""
    if not specifier:
        return True
    from packaging.specifiers import SpecifierSet

    try:
        return SpecifierSet(specifier).contains(version, prereleases=True)
    except ValueError:
        return False


def _split(version: str) -> tuple[tuple[int, ...], str]:
    found = _VERSION.match(version)
    if not found or not found[1]:
        return (), version
    return tuple(map(int, found[1].split("."))), found[2]

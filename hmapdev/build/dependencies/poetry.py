"""Poetry's way of writing requirements, turned into the standard's."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from hmapdev.base.pythons import ALL_MINORS
from hmapdev.build.dependencies.pyproject import PoetryPackage, Pyproject, own_index, with_markers
from hmapdev.build.dependencies.requirements import Listed

_BOUND = re.compile(r"(\^|~=?|[<>=!]*)\s*v?([\w*][^\s,]*)")
# No version of Python 3 has had this many releases.
_PATCHES = 30


def poetry_packages(document: Pyproject) -> dict[str, list[PoetryPackage]]:
    """A package has several where it differs between hosts."""
    found = {}
    for name, given in (document.tool.poetry.dependencies or {}).items():
        packages = PoetryPackage(version=given) if isinstance(given, str) else given
        if name != "python":
            found[name] = packages if isinstance(packages, list) else [packages]
    return found


def poetry_requirements(document: Pyproject, extras: Sequence[str]) -> Iterator[str]:
    asked_for = {name for extra in extras for name in document.tool.poetry.extras.get(extra, ())}
    for name, packages in poetry_packages(document).items():
        for package in packages:
            if package.optional and name not in asked_for:
                continue
            if package.source.lower() not in ("", "pypi"):
                raise own_index(name)
            yield as_requirement(name, package)


def as_requirement(name: str, package: PoetryPackage) -> str:
    # The standard has no "or", so the newest choice stands.
    newest = max(re.split(r"\|+", package.version), key=_first_release)
    entry = Listed(name, package.extras, _specifier(newest))
    pythons = " or ".join(
        " and ".join(map(_python_marker, _bounds(choice)))
        for choice in re.split(r"\|+", package.python)
    )
    platform = package.platform and f"sys_platform == '{package.platform}'"
    return str(with_markers(package.applied_to(entry), [package.markers, pythons, platform]))


def supported_minors(document: Pyproject) -> frozenset[int]:
    """The Pythons that `requires-python`, or else Poetry's `python`, allows."""
    stated = document.project.requires_python
    stated_to_poetry = (document.tool.poetry.dependencies or {}).get("python")
    if not stated and isinstance(stated_to_poetry, str):
        stated = stated_to_poetry
    if not stated:
        return ALL_MINORS
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        choices = [SpecifierSet(_specifier(choice)) for choice in re.split(r"\|+", stated)]
    except InvalidSpecifier:
        return ALL_MINORS  # As in pip.
    releases = product(ALL_MINORS, range(_PATCHES), choices)
    return frozenset(minor for minor, patch, each in releases if f"3.{minor}.{patch}" in each)


def _specifier(constraint: str) -> str:
    return ",".join(sign + version for sign, version in _bounds(constraint))


def _first_release(constraint: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", constraint)]


def _python_marker(bound: tuple[str, str]) -> str:
    sign, version = bound
    return f"python{'_full' if version.count('.') > 1 else ''}_version {sign} '{version}'"


def _bounds(constraint: str) -> Iterator[tuple[str, str]]:
    for sign, version in _BOUND.findall(constraint):
        release = re.match(r"\d+(\.\d+)*", version)
        if sign in ("^", "~") and release:
            numbers = [int(each) for each in release[0].split(".")]
            last = len(numbers) - 1
            first_above_zero = next((i for i, number in enumerate(numbers) if number), last)
            kept = first_above_zero if sign == "^" else min(1, last)
            yield ">=", version
            yield "<", ".".join(map(str, [*numbers[:kept], numbers[kept] + 1]))
        elif version != "*":
            yield "==" if sign in ("", "=") else sign, version

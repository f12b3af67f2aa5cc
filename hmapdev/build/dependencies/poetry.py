"""Poetry's way of writing requirements, turned into the standard's."""

import re
from collections.abc import Iterator, Sequence

from hmapdev.build.dependencies.pyproject import PoetryPackage, Pyproject, own_index, with_markers
from hmapdev.build.dependencies.requirements import Listed

_BOUND = re.compile(r"(\^|~=?|[<>=!]*)\s*v?([\w*][^\s,]*)")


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
    # The standard has no "or", so the last choice stands: it is the newest, as a rule.
    bounds = _bounds(package.version.rpartition("|")[2])
    entry = Listed(name, package.extras, ",".join(sign + version for sign, version in bounds))
    pythons = " or ".join(
        " and ".join(map(_python_marker, _bounds(choice)))
        for choice in re.split(r"\|+", package.python)
    )
    platform = package.platform and f"sys_platform == '{package.platform}'"
    return str(with_markers(package.applied_to(entry), [package.markers, pythons, platform]))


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

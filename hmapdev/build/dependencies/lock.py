"""plg.lock: the exact packages of a plugin, with no word on where they came from."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from hmapdev.base.documents import require_format
from hmapdev.base.errors import HmapError
from hmapdev.base.files import write_atomic
from hmapdev.base.versions import version_order
from hmapdev.build.targets import ALL
from hmapdev.project.dates import Dates
from hmapdev.project.manifest import PYTHON_PATTERN, read_object
from hmapdev.project.packages import package_name

LOCK = "plg.lock"
FORMAT = 3
RESOLVE_AGAIN = "`hmapdev update` chooses the versions again."

_Python = Annotated[str, Meta(pattern=PYTHON_PATTERN)]
_CondaFile = Annotated[str, Meta(pattern=r"\A[\w-]+/\w[\w.-]*(-[\w.!+]+){2}\.(conda|tar\.bz2)\Z")]


# These go into a requirements file, where stray text could pass for an option.
class Package(msgspec.Struct, frozen=True, omit_defaults=True):
    name: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][\w.-]*\Z")]
    version: Annotated[str, Meta(pattern=r"\A[\w.!+-]+\Z")]
    marker: Annotated[str, Meta(pattern=r"\A[\w .,*'\"()<>=!~+-]*\Z")] = ""
    commit: Annotated[str, Meta(pattern=r"\A([0-9a-f]{40,64})?\Z")] = ""
    """For a package from git, which has no hashes."""
    hashes: tuple[Annotated[str, Meta(pattern=r"\A\w+:[0-9a-f]+\Z")], ...] = ()

    @property
    def release(self) -> str:
        return f"{self.version} ({self.commit[:10]})" if self.commit else self.version


class Wanted(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that a project asks for. The lock is stale when this changes."""

    python: Annotated[tuple[_Python, ...], Meta(min_length=1)]
    dependencies: tuple[str, ...]
    optional: tuple[str, ...] = ()
    """Taken wherever they can be had."""
    excluded: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    """Bounds on packages, which do not require them."""
    folders: dict[str, str] = {}
    """The path of each package that is built from a folder. What it needs is in `dependencies`."""
    dates: Dates | None = None

    @property
    def has_packages(self) -> bool:
        return bool(self.dependencies or self.optional or self.folders)

    @property
    def not_from_indexes(self) -> list[str]:
        return [*self.excluded, *self.folders]

    @property
    def carried_python(self) -> str:
        """The one that a standalone bundle has in it."""
        return max(self.python)


class CondaPackages(msgspec.Struct, frozen=True):
    floor: Annotated[str, Meta(pattern=r"\A\d{1,4}\.\d{1,4}\Z")]
    """The oldest glibc or macOS that they run on."""
    packages: dict[_CondaFile, Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]]
    """Each one's SHA-256, by its path in the channel."""


class Interpreter(msgspec.Struct, frozen=True):
    python: _Python
    targets: dict[str, CondaPackages]


class Lock(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    format: int
    wanted: Wanted
    targets: tuple[str, ...]
    """The platforms for which a solution was found."""
    skipped: dict[str, str] = {}
    """Why each optional package is missing, on one platform or on all."""
    packages: tuple[Package, ...]
    interpreter: Interpreter | None = None
    """What standalone bundles carry."""

    @property
    def has_packages(self) -> bool:
        return bool(self.packages or self.wanted.folders)

    def requirements_among(self, packages: Iterable[Package]) -> list[str]:
        """The project's own requirements, with the optional ones that are among `packages`."""
        names = {package.name for package in packages}
        taken = [each for each in self.wanted.optional if package_name(each) in names]
        return [*self.wanted.dependencies, *taken]


def read_lock(root: Path) -> Lock | None:
    if not (root / LOCK).exists():
        return None
    hint = "Delete it, and run `hmapdev build` to resolve the dependencies again."
    try:
        document = read_object(root, LOCK)
    except HmapError as error:
        raise HmapError(error.reason, file=LOCK, line=error.line, hint=hint) from None
    if isinstance(document.get("format"), int):
        require_format(document["format"], FORMAT, "the lock")
    if document.get("format") == 1:
        wanted = {"python": [document.get("python")], "dependencies": document.get("dependencies")}
        document |= {"wanted": wanted, "targets": [str(platform) for platform in ALL]}
    try:
        return msgspec.convert(document, Lock)
    except ValueError as error:
        raise HmapError(f"is damaged: {error}", file=LOCK, hint=hint) from None


def write_lock(root: Path, lock: Lock) -> None:
    write_atomic(root / LOCK, msgspec.json.format(msgspec.json.encode(lock)) + b"\n")


def changes(old: Lock | None, new: Lock) -> Iterator[str]:
    """A line for each package whose version differs."""
    before, after = _releases(old), _releases(new)
    for name in sorted(before.keys() | after.keys()):
        if name not in before:
            yield f"+ {name} {after[name]}"
        elif name not in after:
            yield f"- {name} {before[name]}"
        elif before[name] != after[name]:
            yield f"~ {name} {before[name]} -> {after[name]}"


def _releases(lock: Lock | None) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    for package in sorted(lock.packages if lock else (), key=lambda p: version_order(p.version)):
        found.setdefault(package.name, []).append(package.release)
    targets = lock.interpreter.targets if lock and lock.interpreter else {}
    carried = {conda_release(file) for each in targets.values() for file in each.packages}
    for name, version in sorted(carried, key=lambda release: version_order(release[1])):
        found.setdefault(name if name == "python" else f"python's {name}", []).append(version)
    folders = lock.wanted.folders if lock else {}
    return {name: ", ".join(releases) for name, releases in found.items()} | folders


def conda_release(file: str) -> tuple[str, str]:
    """The name and the version in `SUBDIR/NAME-VERSION-BUILD.conda`."""
    name, version, _ = file.partition("/")[2].rsplit("-", 2)
    return name, version

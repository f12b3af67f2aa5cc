"""Choose and fetch packages from conda-forge, or from a mirror of it."""

import asyncio
import os
import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

# asyncio's own loop lets go of the GIL as one of rattler's threads hands it a result. If the
# process exits just then, that thread aborts it.
import uvloop

from hmapdev.base import cache
from hmapdev.base.errors import HmapError
from hmapdev.base.network import redact, require_url
from hmapdev.base.platforms import Platform
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.environments import GLIBC_FLOOR, MACOS_FLOOR
from hmapdev.build.dependencies.lock import CondaPackages, Interpreter
from hmapdev.build.rawfiles_cache import cached_download
from hmapdev.build.standalone import CHANNEL_VARIABLE
from hmapdev.build.standalone.assembly import Files
from hmapdev.build.targets import ALL

try:
    import rattler
    from rattler.exceptions import GatewayError, SolverError
    from rattler.package import BuildString
    from rattler.package_streaming import PackageArchive
except ImportError:
    raise HmapError(
        "a standalone build needs py-rattler, which is not installed",
        hint="Install hmapdev with its `standalone` extra, or run: pip install py-rattler",
    ) from None

_SUBDIRS = {
    Platform("linux", "amd64"): "linux-64",
    Platform("linux", "arm64"): "linux-aarch64",
    Platform("darwin", "amd64"): "osx-64",
    Platform("darwin", "arm64"): "osx-arm64",
}
# For windows, terminals and compilers, none of which a plugin has.
_UNWANTED = re.compile(r"tk|readline|ncurses|ld_impl_.*|_openmp_mutex|python_abi")
# What conda-forge builds for where a package does not say.
_OLDEST = {"linux": (2, 17), "darwin": (10, 13)}
# Not PyPy, nor a CPython for debugging or without the GIL: the wheels would not fit those.
_USUAL_BUILD = r"^[0-9a-z]+_[0-9]+_(cpython|cp3[0-9]+)$"
_FLOOR = re.compile(r"__(?:glibc|osx) >=(\d+)(?:\.(\d+))?")
_MOST_HOPS = 40
_MIRROR_HINT = f"{CHANNEL_VARIABLE} can hold the address of a mirror of conda-forge."


def channel_url() -> str:
    url = os.environ.get(CHANNEL_VARIABLE, "").strip() or rattler.Channel("conda-forge").base_url
    try:
        require_url(url)
    except HmapError as error:
        raise HmapError(f"{CHANNEL_VARIABLE}: {error.message}", hint=error.hint) from None
    return url.rstrip("/")


def resolve(python: str, needed: Collection[Platform]) -> Interpreter:
    """The newest release for every platform that has one. Those `needed` must."""
    url = channel_url()
    try:
        found = uvloop.run(_solve_all(url, python))
    except GatewayError as error:
        why = f"cannot read the channel {url}: {str(error).rpartition('Caused by:')[2].strip()}"
        raise HmapError(redact(why), hint=_MIRROR_HINT) from None
    if lacking := [str(platform) for platform in needed if str(platform) not in found]:
        raise HmapError(
            f"{redact(url)} has no Python {python} for {', '.join(lacking)}",
            hint=f'Choose another with "python" in plg.json. {_MIRROR_HINT}',
        )
    return Interpreter(python, found)


async def _solve_all(url: str, python: str) -> dict[str, CondaPackages]:
    gateway = rattler.Gateway(cache_dir=cache.section("channels"))
    found = await asyncio.gather(*(_choose(gateway, url, python, each) for each in ALL))
    return {str(platform): each for platform, each in zip(ALL, found, strict=True) if each}


async def _choose(
    gateway: rattler.Gateway, url: str, python: str, platform: Platform
) -> CondaPackages | None:
    is_linux = platform.os == "linux"
    system = {"__glibc": GLIBC_FLOOR, "__linux": (4, 18)} if is_linux else {"__osx": MACOS_FLOOR}
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(f"{major}.{minor}"), BuildString("0")
        )
        for name, (major, minor) in {**system, "__unix": (0, 0)}.items()
    ]
    # Wheels for Linux count on the host for GCC's libraries.
    libraries = ["libgcc", "libstdcxx"] if is_linux else []

    async def solve(version: str, *constraints: str) -> dict[str, rattler.RepoDataRecord]:
        try:
            records = await rattler.solve(
                [url],
                [f"python[version='{version}', build='{_USUAL_BUILD}']", *libraries],
                gateway,
                [rattler.Subdir(_SUBDIRS[platform]), rattler.Subdir("noarch")],
                virtual_packages=virtual,
                constraints=constraints,
            )
        except SolverError:
            return {}
        return {record.name.normalized: record for record in records}

    records = await solve(f"{python}.*")
    if "icu" in records:  # One variant of SQLite brings it, and it is as large as Python.
        records = await solve(f"=={records['python'].version}", "icu <0") or records
    return _pinned(records, ["python", *libraries], platform) if records else None


def _pinned(
    records: dict[str, rattler.RepoDataRecord], roots: Sequence[str], platform: Platform
) -> CondaPackages:
    pending, files, floors = list(roots), {}, [_OLDEST[platform.os]]
    while pending:
        record = records.pop(name := pending.pop(), None)
        if record is None or _UNWANTED.fullmatch(name):
            continue
        if not record.sha256:
            raise HmapError(f"the channel gives no SHA-256 for {record.file_name}")
        files[f"{record.subdir}/{record.file_name}"] = record.sha256.hex()
        pending += [need.split()[0] for need in record.depends]
        needs = filter(None, map(_FLOOR.match, record.depends))
        floors += [(int(need[1]), int(need[2] or 0)) for need in needs]
    return CondaPackages("{}.{}".format(*max(floors)), dict(sorted(files.items())))


def unpack(file: str, sha256: str, is_wanted: Callable[[str], bool], options: Options) -> Files:
    """Download a package unless it is cached, and read at least its wanted files."""
    try:
        download = cached_download(f"{channel_url()}/{file}", sha256, options)
    except HmapError as error:
        hint = f"{_MIRROR_HINT} `hmapdev update python` chooses the packages again."
        raise HmapError(error.message, hint=error.hint if options.offline else hint) from None
    with TemporaryDirectory() as scratch:
        named = Path(scratch, os.path.basename(file))  # Its name tells rattler its format.
        named.symlink_to(download.absolute())
        try:
            return uvloop.run(_read(named, is_wanted))
        except OSError as error:
            raise HmapError(f"cannot unpack {file}: {error}") from None


async def _read(package: Path, is_wanted: Callable[[str], bool]) -> Files:
    archive = await PackageArchive.from_path(package)
    about = await archive.list_files("info")
    # Asking by name is far quicker. It misses licences that were packed among the other files,
    # and fails at a link.
    if any(name.startswith("info/licenses/") for name in about):
        with suppress(OSError):
            listed = (str(each.relative_path) for each in (await archive.paths_json()).paths)
            found = await archive.read_files(filter(is_wanted, [*listed, *about]))
            return {name: data for name, data in found.items() if data is not None}
    return await _read_with_links(archive)


async def _read_with_links(archive: PackageArchive) -> Files:
    """A link has the very content of its target, and counts only if that is in the package."""
    files: Files = {}
    links: dict[str, str] = {}
    for section in ("info", "pkg"):
        async for entry in archive.stream(section):
            name = posixpath.normpath(entry.name)
            if entry.link_target:
                start = posixpath.dirname(name) if entry.is_symlink else ""
                links[name] = posixpath.normpath(posixpath.join(start, entry.link_target))
            elif entry.is_file:
                files[name] = await entry.read()
    for name, target in links.items():
        for _ in range(_MOST_HOPS):
            target = links.get(target, target)
        if target in files:
            files[name] = files[target]
    return files

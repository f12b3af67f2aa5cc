"""`rawfiles` in plg.json: files of the project's, or downloads, that ship under `rawfile/`."""

import os
import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from hmapdev.base.archives.members import with_parents
from hmapdev.base.errors import HmapError
from hmapdev.base.platforms import Platform
from hmapdev.build.builder import Options
from hmapdev.build.rawfiles_cache import archive_entries, cached_download
from hmapdev.bundle.entries import Entry
from hmapdev.project.fields import Fields
from hmapdev.project.files import select_files
from hmapdev.project.ignore import RAW_FOLDER, ignored_in_raw_folder
from hmapdev.project.manifest import PLG_JSON, read_manifest
from hmapdev.project.model import Project
from hmapdev.project.problems import Report
from hmapdev.project.walk import Selection

_ARCHIVE_ENDINGS = (".zip", ".tar.gz", ".tgz")


class LocalSource(Struct):
    """An item's other keys, beside `from`."""

    exclude: Annotated[list[str], Meta(description="Beginnings of paths inside the folder.")] = []
    optional: bool = False


class Download(Struct):
    name: Annotated[
        str,
        Meta(
            pattern=r"^(?!rawfile(/|\Z))(?!.*\.\.)(?!(.*/)?\.(/|\Z))[^/\\]+(/[^/\\]+)*\Z",
            description='Its path inside rawfile/, such as "node/bin/node".',
        ),
    ]
    url: Annotated[str, Meta(pattern=r"^https?://", description="An http or https address.")]
    sha256: Annotated[
        str, Meta(pattern=r"^[0-9A-Fa-f]{64}\Z", description="The download's SHA-256, in hex.")
    ]
    os: str = ""
    arch: str = ""
    format: Literal["", "zip", "tar.gz", "tgz", "targz"] = ""
    strip_prefix: str = ""

    @property
    def is_archive(self) -> bool:
        path = self.url.partition("#")[0].partition("?")[0]
        return bool(self.format) or path.lower().endswith(_ARCHIVE_ENDINGS)

    def suits(self, platform: Platform) -> bool:
        return self.os.lower() in ("", platform.os) and self.arch.lower() in ("", platform.arch)


class Chosen(NamedTuple):
    """The declared files for some platforms, by their names in `rawfile/`."""

    entries: list[Entry]
    approved: list[str]
    is_portable: bool


def local_selections(root: Path) -> list[Selection]:
    """What each `from` reads, to be watched. A broken manifest has none."""
    try:
        items = read_manifest(root, Report()).rawfiles
    except HmapError:
        return []
    keyed = [{"from": item} if isinstance(item, str) else item for item in items]
    given = [value for item in keyed for key, value in item.items() if key.lower() == "from"]
    return [_selection_of(_plain_path(each)) for each in given]


def _plain_path(given: object) -> str:
    return posixpath.normpath(str(given).strip().replace("\\", "/"))


def _selection_of(source: str, excluded: tuple[str, ...] = ()) -> Selection:
    def ignored(name: str, base: str, is_folder: bool) -> bool:
        path = f"{name}/" if is_folder else name
        is_inside = name.startswith(f"{source}/") and not path.startswith(excluded)
        return not is_inside or ignored_in_raw_folder(base)

    return Selection(ignored, always=with_parents([source]))


class RawFiles:
    def __init__(self, project: Project, options: Options) -> None:
        self._project, self._options = project, options
        self._fields = Fields(PLG_JSON, "", project.report)
        self._local: list[Entry] = []
        self._approved: list[str] = []
        self._downloads: dict[str, Download] = {}
        self._fetched: dict[str, list[Entry]] = {}
        for index, item in enumerate(project.manifest.rawfiles):
            place = f"rawfiles[{index}]"
            with project.report.catching("rawfile", file=PLG_JSON, field=place):
                self._read({"from": item} if isinstance(item, str) else item, place)

    def choose(self, platforms: Sequence[Platform]) -> Chosen:
        """A download is fetched only once some target needs it."""
        entries, approved, is_portable = list(self._local), list(self._approved), True
        for place, download in self._downloads.items():
            is_for_all = not (download.os or download.arch)
            is_portable = is_portable and is_for_all
            if is_for_all or any(map(download.suits, platforms)):
                entries += self._fetch(place, download)
                # It is published already, whatever it looks like.
                approved.append(f"{download.name}/" if download.is_archive else download.name)
        return Chosen(entries, approved, is_portable)

    def _read(self, item: dict[str, Any], place: str) -> None:
        given = {key.lower(): value for key, value in item.items() if value not in (None, "")}
        source = given.pop("from", None)
        if (source is None) == ("url" not in given):
            raise HmapError('needs either "from" or "url"')
        if source is not None:
            if misplaced := given.keys() & set(Download.__struct_fields__):
                raise HmapError(f'"{min(misplaced)}" goes only with "url"')
            if local := self._fields.one(given, LocalSource, place):
                self._add_local(source, local, place)
        elif given.pop("optional", False):
            raise HmapError("a download cannot be optional")
        elif download := self._fields.one(given, Download, place):
            if download.strip_prefix and not download.is_archive:
                hint = 'If it is one, add "format": "zip" or "tar.gz".'
                raise HmapError('"strip_prefix" is only for an archive', hint=hint)
            self._downloads[place] = download

    def _add_local(self, given: object, local: LocalSource, place: str) -> None:
        root, report = self._project.root, self._project.report
        source = _plain_path(given)
        if not isinstance(given, str) or source.partition("/")[0] in ("", ".", ".."):
            hint = 'Give a relative path, such as "assets/fonts".'
            raise HmapError(f"{given} is not a file or folder inside the project", hint=hint)
        if not os.path.lexists(root / source):
            if not local.optional:
                hint = 'If it may be absent, write {"from": PATH, "optional": true}.'
                raise HmapError(f"{source} does not exist", hint=hint)
            why = f"{source} does not exist, and is skipped"
            report.warning("rawfile-skipped", why, file=PLG_JSON, field=place)
            return
        excluded = tuple(f"{source}/{start.strip()}" for start in local.exclude if start.strip())
        selection = _selection_of(source, excluded)
        listing = select_files(root, selection, (), report, topic=f"secrets in {source}")
        above = source.removesuffix(posixpath.basename(source))
        for name, file in listing.items():
            if f"{name}/".startswith(f"{source}/") and not name.startswith(excluded):
                self._local.append(Entry(name.removeprefix(above), file, file.executable))
                if name in listing.approved:
                    self._approved.append(name.removeprefix(above))

    def _fetch(self, place: str, download: Download) -> list[Entry]:
        if place not in self._fetched:
            self._fetched[place] = []
            with self._project.report.catching("rawfile", file=PLG_JSON, field=place):
                path = cached_download(download.url, download.sha256.lower(), self._options)
                if download.is_archive:
                    entries = archive_entries(path, download.strip_prefix, download.name)
                else:
                    entries = [Entry(download.name, path, executable=True)]
                self._fetched[place] = entries
        return self._fetched[place]

    def merged(self, entries: Sequence[Entry], declared: Iterable[Entry], root: str) -> list[Entry]:
        """`entries`, and the `declared` in `root`'s `rawfile/`. Two of a name must be the same."""
        by_name, added = {entry.name: entry for entry in entries}, []
        folder = posixpath.join(root, RAW_FOLDER)
        for entry in declared:
            placed = entry._replace(name=f"{folder}/{entry.name}")
            earlier = by_name.setdefault(placed.name, placed)
            if earlier is placed:
                added.append(placed)
            elif earlier.read() != placed.read():
                hint = (
                    "Rename or remove one. If they are for different platforms, "
                    "build with --no-bundle, and a Lua plugin for one target at a time."
                )
                why = f"two different files would be {placed.name}"
                self._project.report.error(
                    "rawfile", why, file=PLG_JSON, field="rawfiles", hint=hint
                )
        return [*entries, *added]

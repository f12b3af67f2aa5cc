"""Turn a built plugin's folder, or a hand-made archive of one, into a bundle."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hmapdev.base.archives import open_archive
from hmapdev.base.archives.members import with_parents
from hmapdev.base.digests import sha256_of
from hmapdev.base.documents import parse_json
from hmapdev.base.errors import HmapError
from hmapdev.base.found import File
from hmapdev.bundle import launcher, rules
from hmapdev.bundle.binaries import HEADER_SIZE, binary_platforms
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.filelist import FILE_LIST, SIGNATURE, FileList, Record, parse_file_list
from hmapdev.bundle.launcher import LAUNCH_RECORD, LIBRARY, SCRIPTS_FOLDER, SDK_FOLDER
from hmapdev.bundle.manifest import BINARY, MANIFEST, Manifest, parse_manifest
from hmapdev.bundle.writer import Writer, Written
from hmapdev.project.files import select_files
from hmapdev.project.ignore import VERSION_CONTROL, ignored_in_built_plugin, is_litter
from hmapdev.project.privacy import FindPrivateFiles
from hmapdev.project.problems import Report
from hmapdev.project.walk import Selection


@contextmanager
def plugin_folder(source: Path, encoding: str | None = None) -> Iterator[Path]:
    """The folder that holds `plugin.json`. An archive is unpacked for as long as it is needed."""
    if source.is_dir():
        yield _unwrap(source.resolve(), source)
        return
    with TemporaryDirectory(prefix="hmapdev-") as scratch:
        with open_archive(source, encoding=encoding) as archive:
            archive.extract(Path(scratch), archive.members)
        yield _unwrap(Path(scratch).resolve(), source)


def _unwrap(top: Path, source: Path) -> Path:
    folder = top
    while not (folder / MANIFEST).is_file():
        inside = [path for path in folder.iterdir() if not _is_clutter(path.name)]
        if len(inside) == 1 and inside[0].is_dir() and not inside[0].is_symlink():
            folder = inside[0]
            continue
        hint = ""
        if (folder / "plg.json").exists():
            hint = "It is a project: run `hmapdev build` in it."
        elif deeper := sorted(str(p.parent.relative_to(top)) for p in folder.glob(f"*/{MANIFEST}")):
            hint = f"There is one in {', '.join(deeper)}: pack such a folder alone."
        raise HmapError(f"{source} has no {MANIFEST} at its top", hint=hint)
    return folder


def _is_clutter(base: str) -> bool:
    return is_litter(base) or base in VERSION_CONTROL


class BuiltPlugin:
    """A folder's files, repaired. Raises `CheckError` at what it cannot settle."""

    def __init__(
        self, root: Path, private_files: FindPrivateFiles, destination: Path | None, report: Report
    ) -> None:
        self._listed = FileList(Record(), {}, frozenset())
        if (root / FILE_LIST).is_file():
            self._listed = parse_file_list((root / FILE_LIST).read_bytes(), FILE_LIST)
        rules_found = private_files(lambda name: (root / name).is_file())
        private = [rule._replace(ships_if_committed=False) for rule in rules_found]
        selection = self._selection(root, destination)
        listing = select_files(root, selection, private, report, was_approved=self._was_approved)
        report.stop_on_errors()
        self._files = {name: Entry(name, file, file.executable) for name, file in listing.items()}
        self.manifest = self._repair_manifest()
        self._repair_script()
        self._entries = self._repair_modes()
        self.record = self._listed.record._replace(
            targets=self._targets(), hmapdev=Record().hmapdev, approved=tuple(listing.approved)
        )

    @property
    def file_name(self) -> str:
        """The name that `build` would give it."""
        targets = self.record.targets
        if self.manifest.platforms or len(targets) > 1:
            return f"{self.manifest.name}_bundle.hmap"
        suffixes = ["lua"] if self.manifest.entry == "main.lua" else "".join(targets).split("/")
        return "_".join(filter(None, [self.manifest.name, *suffixes])) + ".hmap"

    def write(self, writer: Writer, path: Path) -> Written:
        """A Python launcher gets a fresh digest, or the kernel would not notice edited files."""
        others = [entry for entry in self._entries if entry.name != BINARY]
        script = self._files.get(BINARY)
        if not script or not launcher.is_script(_head(script)):
            return writer.write(path, self._entries, self.record)
        renewed = launcher.with_digest(script.read(), writer.digest(others))
        return writer.write(path, [*others, renewed], self.record)

    def _selection(self, root: Path, destination: Path | None) -> Selection:
        """No ignore rule drops what an earlier build listed. Git's never apply: this is output."""
        always = with_parents([MANIFEST, *self._listed.digests]) - {FILE_LIST, SIGNATURE}
        never = {FILE_LIST, SIGNATURE}
        if destination:
            never.add(os.path.relpath(destination.resolve(), root))

        def ignored_by_default(name: str, base: str, is_folder: bool) -> bool:
            # A runtime keeps its notes and the plugin's temporary files there.
            needed = (LIBRARY, SDK_FOLDER, SCRIPTS_FOLDER, LAUNCH_RECORD)
            is_a_runtimes = name.startswith(".hmap/") and not name.startswith(needed)
            if is_a_runtimes and self._listed.digests:
                return True
            return ignored_in_built_plugin(name, base, is_folder)

        return Selection(ignored_by_default, never, always)

    def _was_approved(self, name: str, file: File) -> bool:
        """The author's wish holds for the content that was built, and not for a user's edit."""
        if not self._listed.record.approves(name):
            return False
        return sha256_of(Path(file.path)) == self._listed.digests.get(name)

    def _repair_manifest(self) -> Manifest:
        data = self._files[MANIFEST].read()
        manifest, document = parse_manifest(data), parse_json(data, MANIFEST)
        if manifest.platforms and rules.layout_violations(manifest, self._files):
            # Unpacking a multi-platform bundle leaves the list, but only one plugin.bin.
            document = {key: value for key, value in document.items() if key.lower() != "platforms"}
            manifest = manifest._replace(platforms=())
        text = json.dumps(document, ensure_ascii=False, indent=2, sort_keys=True)
        self._files[MANIFEST] = Entry(MANIFEST, text.encode(errors="backslashreplace"))
        return manifest

    def _repair_script(self) -> None:
        """A BOM or CRLF on the `#!` line keeps a script from starting."""
        script = self._files.get(BINARY)
        if script and re.match(rb"\xef\xbb\xbf#!|#!.*\r\n", _head(script)):
            data = script.read().removeprefix(b"\xef\xbb\xbf")
            # Past the first line, a script with a NUL in it carries binary data.
            repaired = data.replace(b"\r\n", b"\n", 1 if b"\0" in data else -1)
            self._files[BINARY] = script._replace(source=repaired)

    def _repair_modes(self) -> list[Entry]:
        """If no file has an execute bit, a trip through Windows has lost them all."""
        lost = not any(entry.executable for entry in self._files.values())

        def runs(entry: Entry) -> bool:
            if f"{entry.name}.".startswith(f"{BINARY}."):
                return True
            if entry.name in self._listed.digests:
                return entry.name in self._listed.executables
            if lost:
                return (head := _head(entry)).startswith(b"#!") or bool(binary_platforms(head))
            return entry.executable

        return [Entry(entry.name, entry.source, runs(entry)) for entry in self._files.values()]

    def _targets(self) -> tuple[str, ...]:
        binary = None if self.manifest.platforms else self._files.get(BINARY)
        found = binary_platforms(_head(binary)) if binary else []
        return tuple(map(str, found)) or self._listed.record.targets


def _head(entry: Entry) -> bytes:
    return entry.source.read(HEADER_SIZE) if isinstance(entry.source, File) else entry.read()

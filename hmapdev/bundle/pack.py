"""Turn a built plugin's folder, or a hand-made archive of one, into a bundle."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hmapdev.base.archives import open_archive
from hmapdev.base.archives.members import MAX_DEPTH, MAX_ENTRIES, create_file, make_folders
from hmapdev.base.documents import parse_json
from hmapdev.base.errors import HmapError
from hmapdev.bundle import launcher, rules
from hmapdev.bundle.binaries import HEADER_SIZE, binary_platforms
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.filelist import FILE_LIST, SIGNATURE, FileList, Record, parse_file_list
from hmapdev.bundle.manifest import BINARY, MANIFEST, Manifest, parse_manifest
from hmapdev.bundle.writer import Writer, Written

Screen = Callable[[str, os.DirEntry[str]], bool]
"""Whether to pack a file or folder, given its name in the plugin."""

# Fewer than a project's: a built plugin may need its `node_modules`, `dist` or `.pyc` files.
_LITTER = frozenset(
    {
        *("__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", ".git", ".hg", ".svn", ".jj"),
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"),
    }
)


def _is_litter(base: str) -> bool:
    return base in _LITTER or base.startswith("._") or (base[0] == "." and base.endswith(".tmp"))


@contextmanager
def plugin_folder(source: Path, encoding: str = "utf-8") -> Iterator[Path]:
    """The folder that holds `plugin.json`. An archive is unpacked for as long as it is needed."""
    if source.is_dir():
        yield _unwrap(source.resolve(), source)
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="hmapdev-") as scratch:
        with open_archive(source, encoding=encoding) as archive:
            make_folders(Path(scratch), archive.members)
            for name, member in archive.members.items():
                create_file(f"{scratch}/{name}", archive.chunks(name), executable=member.executable)
        yield _unwrap(Path(scratch).resolve(), source)


def _unwrap(top: Path, source: Path) -> Path:
    folder = top
    while not (folder / MANIFEST).is_file():
        inside = [path for path in folder.iterdir() if not _is_litter(path.name)]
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


class BuiltPlugin:
    """A folder's files, repaired. What an earlier build listed is packed whatever `screen` says."""

    def __init__(self, root: Path, screen: Screen) -> None:
        self._root, self._screen = root, screen
        self._listed = FileList(Record(), {}, frozenset())
        if (root / FILE_LIST).is_file():
            self._listed = parse_file_list((root / FILE_LIST).read_bytes(), FILE_LIST)
        self._files: dict[str, Entry] = {}
        self._visited = 0
        self._walk(str(root), "", ())
        self.manifest = self._repair_manifest()
        self._repair_script()
        self._entries = self._repair_modes()
        self.record = self._listed.record._replace(
            targets=self._targets(), hmapdev=Record().hmapdev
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

    def _walk(self, folder: str, prefix: str, parents: tuple[str, ...]) -> None:
        with os.scandir(folder) as found:
            items = {item.name: item for item in found}
        if prefix and "pyvenv.cfg" in items:
            return
        self._visited += len(items)
        if folder in parents or len(parents) > MAX_DEPTH:
            raise HmapError(f"{prefix} holds itself, or is over {MAX_DEPTH} folders deep")
        if self._visited > 2 * MAX_ENTRIES:
            raise HmapError(f"{self._root} has over {MAX_ENTRIES:,} files")
        for base, item in sorted(items.items()):
            if not self._wants(name := prefix + base, item):
                continue
            path = self._follow(item.path, name) if item.is_symlink() else item.path
            if item.is_dir():
                self._walk(path, f"{name}/", (*parents, folder))
            elif item.is_file():
                self._files[name] = Entry(name, path, bool(item.stat().st_mode & 0o100))

    def _wants(self, name: str, item: os.DirEntry[str]) -> bool:
        if name in (FILE_LIST, SIGNATURE):
            return False
        if name == MANIFEST or name in self._listed.digests:
            return True
        if "/" not in name and (name == "tests" or (name.endswith(".hmap") and item.is_file())):
            return any(listed.startswith(f"{name}/") for listed in self._listed.digests)
        return not _is_litter(item.name) and self._screen(name, item)

    def _follow(self, link: str, name: str) -> str:
        target = os.path.realpath(link)
        if not Path(target).is_relative_to(self._root) or not os.path.exists(target):
            raise HmapError(
                f"{name} is a link to {target}, which is not in the plugin's folder",
                hint="Put a copy in its place, or list it in .hmapignore.",
            )
        return target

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
    if isinstance(entry.source, bytes):
        return entry.source
    with open(entry.source, "rb", buffering=0) as file:
        return file.read(HEADER_SIZE)

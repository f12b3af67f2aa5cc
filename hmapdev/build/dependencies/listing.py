"""Edit all of a project's lists of packages in memory, and save them together or not at all."""

import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from hmapdev.base.files import write_atomic
from hmapdev.base.text import decode_as_saved, encode_like
from hmapdev.build.dependencies.lists import DependencyList
from hmapdev.project.packages import package_name

_PARTS = re.compile(r"([\w.-]*)\s*(?:\[([^]]*)\])?\s*(.*?)(\s*;.*)?\Z", re.DOTALL)


class Listed(NamedTuple):
    """A requirement's parts, each as its author wrote it."""

    name: str
    extras: tuple[str, ...] = ()
    versions: str = ""
    """Bounds, or `@` and an address."""
    marker: str = ""
    """With its semicolon."""

    @classmethod
    def parse(cls, requirement: str) -> Self:
        name, extras, versions, marker = _PARTS.findall(requirement.strip())[0]
        if versions.startswith("("):  # An old spelling, which not every list can hold.
            versions = versions.strip("()")
        return cls(name, tuple(extras.replace(",", " ").split()), versions, marker)

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        space = " " if self.has_address else ""
        return f"{self.name}{extras}{space}{self.versions}{self.marker}"

    @property
    def has_address(self) -> bool:
        return self.versions.startswith("@")

    @property
    def identity(self) -> tuple[str, str]:
        """A package may be listed once for each marker."""
        return package_name(self.name), "".join(self.marker.replace('"', "'").split())


class _Draft:
    """The file of one list."""

    def __init__(self, root: Path, form: DependencyList) -> None:
        self.form, self._path = form, (root / form.file).resolve()
        self._existed = self._path.exists()
        self._saved = self._path.read_bytes() if self._existed else b""
        self._text = self._original = decode_as_saved(self._saved, form.file)

    @property
    def entries(self) -> list[str]:
        return self.form.entries(self._text)

    def find(self, entry: Listed) -> list[int]:
        identities = (Listed.parse(each).identity for each in self.entries)
        return [index for index, identity in enumerate(identities) if identity == entry.identity]

    def put(self, entry: Listed) -> None:
        places = self.find(entry)
        self.drop(places[1:])
        if not places:
            self._text = self.form.with_entry(self._text, str(entry), None)
        elif Listed.parse(self.entries[places[0]]) != entry:
            self._text = self.form.with_entry(self._text, str(entry), places[0])

    def drop(self, indexes: Sequence[int]) -> None:
        for index in reversed(indexes):
            self._text = self.form.without_entry(self._text, index)

    @property
    def is_edited(self) -> bool:
        return self._text != self._original

    def save(self) -> None:
        self._write(encode_like(self._text, self._saved))

    def restore(self) -> None:
        if self._existed:
            self._write(self._saved)
        else:
            self._path.unlink()

    def _write(self, data: bytes) -> None:
        if not self._existed:
            write_atomic(self._path, data)
            return
        mode = stat.S_IMODE(self._path.stat().st_mode)
        write_atomic(self._path, data, mode=mode)
        self._path.chmod(mode)  # The umask took its share.


class Listing:
    def __init__(self, root: Path, forms: Iterable[DependencyList]) -> None:
        self._drafts = [_Draft(root, form) for form in forms]

    @property
    def files(self) -> list[str]:
        return [draft.form.file for draft in self._drafts]

    @property
    def requirements(self) -> list[str]:
        return [entry for draft in self._drafts for entry in draft.entries if entry]

    def merged(self, new: Listed) -> Listed:
        """`new`, with the extras that are listed, and the versions too unless it has its own."""
        for old in map(Listed.parse, self.requirements):
            if old.identity == new.identity:
                extras = tuple(dict.fromkeys([*old.extras, *new.extras]))
                versions = new.versions or old.versions
                new = old._replace(extras=extras, versions=versions)
        return new

    def put(self, entry: Listed) -> None:
        """Where the package is listed already, or else in the first list that can hold it."""
        able = [draft for draft in self._drafts if draft.form.can_hold(str(entry))]
        home = next((draft for draft in able if draft.find(entry)), able[0])
        home.put(entry)
        is_plain = not entry.marker and not entry.has_address
        for draft in self._drafts:
            if draft in able and draft is not home:
                draft.drop(draft.find(entry))
            elif draft not in able and (is_plain or draft.find(entry)):
                # A framework installs from its own manifest, which gets what it can hold.
                draft.put(Listed(entry.name, versions="" if entry.has_address else entry.versions))

    def remove(self, name: str) -> None:
        for draft in self._drafts:
            names = map(package_name, draft.entries)
            draft.drop([index for index, each in enumerate(names) if each == name])

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Write the edits, and take them back if the block fails."""
        with ExitStack() as undoing:
            for draft in self._drafts:
                if draft.is_edited:
                    draft.save()
                    undoing.callback(draft.restore)
            yield
            undoing.pop_all()

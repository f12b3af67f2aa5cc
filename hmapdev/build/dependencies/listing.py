"""Edit all of a project's lists of packages in memory, and save them together or not at all."""

import stat
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hmapdev.base.files import write_atomic
from hmapdev.base.text import decode_as_saved, encode_like
from hmapdev.build.dependencies.lists import DependencyList
from hmapdev.build.dependencies.requirements import Listed
from hmapdev.project.packages import package_name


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
    def edit(self) -> dict[str, str]:
        return {self.form.file: self._text} if self._text != self._original else {}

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

    @property
    def edits(self) -> dict[str, str]:
        """The text of each file that has changed."""
        return {file: text for draft in self._drafts for file, text in draft.edit.items()}

    def merged(self, new: Listed) -> Listed:
        """`new`, with the extras that are listed, and the versions too unless it has its own."""
        for old in map(Listed.parse, self.requirements):
            if old.identity == new.identity:
                extras = tuple(dict.fromkeys([*old.extras, *new.extras]))
                versions = new.versions or old.versions
                new = old._replace(extras=extras, versions=versions)
        return new

    def put(self, entry: Listed, lists: Collection[DependencyList]) -> None:
        """In each of `lists` that has the package, or else in the first that can hold it."""
        able = [draft for draft in self._drafts if draft.form.can_hold(str(entry))]
        chosen = [draft for draft in able if draft.form in lists] or able
        homes = [draft for draft in chosen if draft.find(entry)] or chosen[:1]
        is_plain = not entry.marker and not entry.address
        for draft in self._drafts:
            if draft in homes:
                draft.put(entry)
            elif draft not in able and draft.form.is_the_hosts and (is_plain or draft.find(entry)):
                # A framework installs from its own manifest, which gets what it can hold.
                draft.put(Listed(entry.name, versions="" if entry.address else entry.versions))

    def remove(self, name: str) -> None:
        for draft in self._drafts:
            names = map(package_name, draft.entries)
            draft.drop([index for index, each in enumerate(names) if each == name])

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Write the edits, and take them back if the block fails."""
        with ExitStack() as undoing:
            for draft in self._drafts:
                if draft.edit:
                    draft.save()
                    undoing.callback(draft.restore)
            yield
            undoing.pop_all()

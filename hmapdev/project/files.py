"""Walk a project for the files that may ship. An ignored folder is never entered."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.locations import HOME_MARKER
from hmapdev.project import ignore
from hmapdev.project.ignore import GITIGNORE, HMAPIGNORE, Pattern, Rules
from hmapdev.project.memo import Memo, remembering, stamp_of
from hmapdev.project.problems import Report
from hmapdev.project.secrets import holds_private_key, is_secret_name

# Marks of virtual environments, caches and homes, whatever their folders are called.
_GENERATED = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", HOME_MARKER})
MAX_DEPTH = 64
MAX_FOLDERS = 100_000


class File(NamedTuple):
    path: str
    status: os.stat_result
    stamp: str
    """See `memo.stamp_of`."""


class Listing(dict[str, File]):
    """Files by their names in the project, and the `folders` that were searched for them."""

    def __init__(self) -> None:
        super().__init__()
        self.folders: list[str] = []


class _Scope(NamedTuple):
    """What holds inside one folder. The nearest ignore file comes first."""

    prefix: str
    git: tuple[Rules, ...]
    own: tuple[Rules, ...]
    parents: tuple[str, ...]


def list_files(root: Path, report: Report, outdir: str = "") -> Listing:
    """`outdir` is a name in the project that is ignored by default, as `dist` is."""
    with (
        remembering(root, "patterns", list[Pattern]) as patterns,
        remembering(root, "keys", bool) as keys,
    ):
        walk = _Walk(root, outdir, report, patterns, keys)
        walk.enter(str(root), _Scope("", walk.repository_rules(), (), ()))
    return walk.listing


class _Walk:
    def __init__(
        self,
        root: Path,
        outdir: str,
        report: Report,
        patterns: Memo[list[Pattern]],
        keys: Memo[bool],
    ) -> None:
        self.listing = Listing()
        self._root, self._outdir, self._report = root, outdir, report
        self._patterns, self._keys = patterns, keys
        self._named: set[str] = set()
        """What a .hmapignore brings back by its very name. Nothing less ships a secret."""

    def repository_rules(self) -> tuple[Rules, ...]:
        """The .gitignore files above the project, unless they ignore the project itself."""
        chain: tuple[Rules, ...] = ()
        for folder in (self._root, *self._root.parents):
            if folder != self._root and (folder / GITIGNORE).is_file():
                way = self._root.relative_to(folder)
                patterns = self._read(folder / GITIGNORE, "../" * len(way.parts) + GITIGNORE)
                rules = Rules(patterns)
                if any(rules.verdict(str(step), True) for step in (way, *way.parents[:-1])):
                    break
                chain += (Rules(patterns, above=f"{way}/"),)
            if (folder / ".git").exists():
                return chain
        return ()

    def enter(self, folder: str, scope: _Scope) -> None:
        with os.scandir(folder) as found:
            entries = {entry.name: entry for entry in found}
        prefix = scope.prefix
        if prefix and not _GENERATED.isdisjoint(entries) and not ignore.is_raw(prefix):
            return
        self.listing.folders.append(folder)
        scope = scope._replace(
            git=(*self._rules(entries.get(GITIGNORE), prefix), *scope.git),
            own=(*self._rules(entries.get(HMAPIGNORE), prefix), *scope.own),
            parents=(*scope.parents, folder),
        )
        for base in sorted(entries):
            try:
                self._visit(entries[base], prefix + base, scope)
            except FileNotFoundError:
                continue  # Editors' scratch files come and go.
            except OSError as error:
                self._report.error("file-unreadable", error.strerror or "", file=prefix + base)

    def _rules(self, entry: os.DirEntry[str] | None, prefix: str) -> Iterator[Rules]:
        if entry and entry.is_file():
            yield Rules(self._read(Path(entry), prefix + entry.name), below=prefix)

    def _read(self, path: Path, name: str) -> list[Pattern]:
        with self._report.catching("ignore-file", file=name):
            lines = ignore.read_lines(path, name)
            if path.name == HMAPIGNORE:
                prefix = name.removesuffix(HMAPIGNORE)
                self._named |= {prefix + line[1:].strip("/") for line in lines if line[0] == "!"}
            return self._patterns.get(name, repr(lines), ignore.translate, lines)
        return []

    def _visit(self, entry: os.DirEntry[str], name: str, scope: _Scope) -> None:
        if ignore.never_ships(name, entry.name):
            return
        is_link = entry.is_symlink()
        is_folder = os.path.isdir(entry) if is_link else entry.is_dir()
        chosen = ignore.verdict(scope.own, name, is_folder)
        by_default = name == self._outdir or ignore.ignored_by_default(name, entry.name)
        if chosen or (chosen is None and by_default):
            return
        if is_secret_name(entry.name) and self._withholds(name):
            return
        if (
            chosen is None
            and not ignore.is_raw(name)
            and ignore.verdict(scope.git, name, is_folder)
        ):
            return
        path = self._follow(entry.path, name, scope) if is_link else entry.path
        if path and is_folder:
            self._descend(path, name, scope)
        elif path and stat.S_ISREG((status := entry.stat()).st_mode):
            stamp = stamp_of(status)
            if not (self._keys.get(name, stamp, holds_private_key, path) and self._withholds(name)):
                self.listing[name] = File(path, status, stamp)

    def _descend(self, path: str, name: str, scope: _Scope) -> None:
        if len(scope.parents) > MAX_DEPTH:
            self._report.error("file-limit", f"is over {MAX_DEPTH} folders deep", file=name)
        elif len(self.listing.folders) >= MAX_FOLDERS:
            hint = f"List the unneeded ones in {HMAPIGNORE}."
            self._report.error("file-limit", f"over {MAX_FOLDERS:,} folders", hint=hint)
        else:
            self.enter(path, scope._replace(prefix=f"{name}/"))

    def _follow(self, link: str, name: str, scope: _Scope) -> str | None:
        target = Path(os.path.realpath(link))
        if not target.is_relative_to(self._root):
            why = f"leaves the project, for {target}"
        elif not target.exists():
            why = "leads nowhere"
        elif str(target) in scope.parents:
            why = "leads to a folder that holds it"
        else:
            parts = target.relative_to(self._root).parts
            is_secret = any(
                is_secret_name(part) or part in ignore.VERSION_CONTROL for part in parts
            )
            return None if is_secret and self._withholds(name) else str(target)
        hint = f"Put a copy in its place, or list it in {HMAPIGNORE}."
        self._report.error("symlink", f"the link {why}", file=name, hint=hint)
        return None

    def _withholds(self, name: str) -> bool:
        if name in self._named:
            return False
        hint = f"In {HMAPIGNORE}, the line `{name}` silences this and `!{name}` ships the file."
        self._report.warning("secret-skipped", "left out as a secret", file=name, hint=hint)
        return True

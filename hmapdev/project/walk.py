"""The one walk of a plugin's folder, for projects and built plugins. It goes by names alone."""

import os
import stat
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.archives.members import MAX_DEPTH, MAX_ENTRIES, with_parents
from hmapdev.base.found import File
from hmapdev.base.locations import HOME_MARKER, is_shared_code
from hmapdev.project.globs import Rules, first_match
from hmapdev.project.ignore import GITIGNORE, HMAPIGNORE, VERSION_CONTROL, is_raw, read_lines
from hmapdev.project.problems import Report
from hmapdev.project.repository import Repository

MAX_FOLDERS = 100_000
# Marks of virtual environments, caches and homes, whatever their folders are called.
_GENERATED = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", HOME_MARKER})


class Selection(NamedTuple):
    """What one kind of folder leaves out. An ignored folder is never entered."""

    ignored_by_default: Callable[[str, str, bool], bool]
    """Given a name, its last part, and whether it is a folder. .hmapignore can overrule it."""
    never: Collection[str] = ()
    always: Collection[str] = ()
    """Names that no rule ignores. The folders above each must be among them."""
    repository: Repository | None = None
    """Whose ignore rules apply."""
    despite_git: Callable[[str], bool] = lambda name: False
    """Files that are listed even if git ignores them, so that their fate can be told."""


class Walk:
    def __init__(self, root: Path, selection: Selection, report: Report) -> None:
        self.files: dict[str, File] = {}
        self.folders: list[str] = []
        self.empty_folders: list[str] = []
        self.link_targets: dict[str, str] = {}
        """For a file that was reached through a link, its real name."""
        self.named: set[str] = set()
        """What a .hmapignore brings back by its very name."""
        self.asked_for: set[str] = set()
        """The files that a .hmapignore brings back, or a folder above them, by their place."""
        self.hidden_here: list[str] = []
        """What only this machine's settings for git ignore."""
        self.hidden_by_git: list[str] = []
        self.absent: list[str] = []
        """What would ship if the checkout were not sparse."""
        self._root, self._selection, self._report = root, selection, report
        repository = selection.repository
        self._personal = repository.personal_rules() if repository else ()
        self._expected: dict[str, dict[str, bool]] = {}
        """In a sparse checkout, what git has in each folder, and whether that is a folder."""
        if repository and repository.is_sparse:
            for name in sorted(with_parents(repository.committed)):
                folder, _, base = name.rpartition("/")
                self._expected.setdefault(folder, {})[base] = name not in repository.committed
        above = repository.rules_above() if repository else ()
        self._enter(str(root), _Scope(prefix="", git=above))

    def _enter(self, folder: str, scope: "_Scope") -> None:
        with os.scandir(folder) as found:
            entries = {entry.name: entry for entry in found}
        name = scope.prefix.removesuffix("/")
        is_wanted = not name or is_raw(name) or name in self._selection.always
        if not (is_wanted or _GENERATED.isdisjoint(entries)):
            return
        self.folders.append(folder)
        if entries.keys() <= VERSION_CONTROL:
            self.empty_folders.append(name)
        scope = self._with_ignore_files(entries, scope._replace(parents=(*scope.parents, folder)))
        for base, is_folder in self._expected.get(name, {}).items():
            if base not in entries and not self._is_left_out(base, is_folder, scope):
                self.absent.append(scope.prefix + base)
        for base in sorted(entries):
            try:
                self._visit(entries[base], scope)
            except FileNotFoundError:
                continue  # Editors' scratch files come and go.
            except OSError as error:
                why = error.strerror or ""
                self._report.error("file-unreadable", why, file=scope.prefix + base)

    def _with_ignore_files(self, entries: dict[str, os.DirEntry[str]], scope: "_Scope") -> "_Scope":
        prefix, repository = scope.prefix, self._selection.repository
        if repository and (entry := entries.get(GITIGNORE)) and entry.is_file():
            rules = repository.rules_from(Path(entry), prefix + GITIGNORE, below=prefix)
            scope = scope._replace(git=(rules, *scope.git))
        if (entry := entries.get(HMAPIGNORE)) and entry.is_file():
            with self._report.catching("ignore-file"):
                lines = read_lines(Path(entry), prefix + HMAPIGNORE)
                self.named |= {prefix + line[1:].strip("/") for line in lines if line[0] == "!"}
                scope = scope._replace(own=(Rules(lines, below=prefix), *scope.own))
        return scope

    def _visit(self, entry: os.DirEntry[str], scope: "_Scope") -> None:
        name = scope.prefix + entry.name
        is_link = entry.is_symlink()
        is_folder = os.path.isdir(entry) if is_link else entry.is_dir()
        if is_link and is_folder and scope.prefix == ".hmap/":
            # An installed plugin's SDK and packages count as being in its folder.
            is_link = not is_shared_code(self._root, Path(entry).resolve())
        if self._is_left_out(entry.name, is_folder, scope):
            return
        chosen = first_match(scope.own, name, is_folder) if scope.own else None
        is_asked_for = scope.is_asked_for or bool(chosen and not chosen.is_broad)
        path = self._follow(entry.path, name, scope) if is_link else entry.path
        if path and is_folder:
            is_linked = is_link or scope.is_linked
            inner = scope._replace(
                prefix=f"{name}/", is_asked_for=is_asked_for, is_linked=is_linked
            )
            self._descend(path, inner)
        elif path and stat.S_ISREG((status := entry.stat()).st_mode):
            self.files[name] = File(path, status)
            if is_asked_for:
                self.asked_for.add(name)
            if is_link or scope.is_linked:
                self.link_targets[name] = os.path.relpath(path, self._root)

    def _is_left_out(self, base: str, is_folder: bool, scope: "_Scope") -> bool:
        name = scope.prefix + base
        if name in self._selection.always:
            return False
        if base in VERSION_CONTROL or name in self._selection.never:
            return True
        chosen = first_match(scope.own, name, is_folder) if scope.own else None
        return chosen.ignores if chosen else self._is_ignored(name, base, is_folder, scope)

    def _is_ignored(self, name: str, base: str, is_folder: bool, scope: "_Scope") -> bool:
        if self._selection.ignored_by_default(name, base, is_folder):
            return True
        shared = first_match(scope.git, name, is_folder)
        pattern = shared or first_match(self._personal, name, is_folder)
        if not (pattern and pattern.ignores) or is_raw(name):
            return False
        if not is_folder and self._selection.despite_git(name):
            return False
        if not shared:
            self.hidden_here.append(name)
        self.hidden_by_git.append(name)
        return True

    def _descend(self, path: str, scope: "_Scope") -> None:
        hint = f"List the unneeded ones in {HMAPIGNORE}."
        if len(scope.parents) > MAX_DEPTH:
            why = f"is over {MAX_DEPTH} folders deep"
            self._report.error("file-limit", why, file=scope.prefix.removesuffix("/"))
        elif len(self.folders) >= MAX_FOLDERS:
            self._report.error("file-limit", f"over {MAX_FOLDERS:,} folders", hint=hint)
        elif len(self.files) > MAX_ENTRIES:
            self._report.error("file-limit", f"over {MAX_ENTRIES:,} files", hint=hint)
        else:
            self._enter(path, scope)

    def _follow(self, link: str, name: str, scope: "_Scope") -> str | None:
        target = Path(os.path.realpath(link))
        if not target.is_relative_to(self._root):
            why = f"leads to {target}, which is not in the plugin's folder"
        elif not set(target.relative_to(self._root).parts).isdisjoint(VERSION_CONTROL):
            why = "leads into the files of version control"
        elif not target.exists():
            why = "leads nowhere"
        elif str(target) in scope.parents:
            why = "makes a folder that holds itself"
        else:
            return str(target)
        hint = f"Put a copy in its place, or list it in {HMAPIGNORE}."
        self._report.error("symlink", f"the link {why}", file=name, hint=hint)
        return None


class _Scope(NamedTuple):
    """What holds inside one folder. The nearest ignore file comes first."""

    prefix: str
    git: tuple[Rules, ...] = ()
    own: tuple[Rules, ...] = ()
    parents: tuple[str, ...] = ()
    is_asked_for: bool = False
    is_linked: bool = False

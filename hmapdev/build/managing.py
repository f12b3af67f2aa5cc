"""Add, remove and update packages. Nothing is written until a new lock has been found."""

import json
import re
import stat
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.files import write_atomic
from hmapdev.base.platforms import host_platform
from hmapdev.base.pythons import NEWEST_MINOR, OLDEST_MINOR
from hmapdev.base.versions import version_order
from hmapdev.build import targets
from hmapdev.build.dependencies.lists import DependencyList
from hmapdev.build.dependencies.lock import LOCK, Lock, Wanted, changes, write_lock
from hmapdev.build.dependencies.locking import flaw_in, new_lock
from hmapdev.build.python import PythonBuilder
from hmapdev.project.packages import package_name
from hmapdev.project.stdlib import span_of_module


class _Draft:
    """The file of a dependency list, edited in memory."""

    def __init__(self, root: Path, form: DependencyList) -> None:
        self.form, self._path = form, (root / form.file).resolve()
        self._saved = self._path.read_bytes() if self._path.exists() else None
        self._encoding = json.detect_encoding(self._saved or b"")
        # A comment in another encoding goes back as it came.
        decoded = (self._saved or b"").decode(self._encoding, "surrogateescape")
        self.text = self._original = decoded

    def find(self, name: str, marker: str | None = None) -> list[int]:
        """The entries for a package: all of them, or those that have `marker`."""
        return [
            index
            for index, entry in enumerate(self.form.entries(self.text))
            if package_name(entry) == name and marker in (None, _marker(entry))
        ]

    def drop(self, indexes: Sequence[int]) -> None:
        for index in reversed(indexes):
            self.text = self.form.without_entry(self.text, index)

    def save(self) -> None:
        if self.text != self._original:
            mode = stat.S_IMODE(self._path.stat().st_mode) if self._saved is not None else 0o666
            write_atomic(self._path, self.text.encode(self._encoding, "surrogateescape"), mode=mode)

    def restore(self) -> None:
        edited, self.text, self._original = self.text, self._original, self.text
        if self._saved is not None:
            self.save()
        elif edited:
            self._path.unlink(missing_ok=True)


def _marker(requirement: str) -> str:
    return "".join(requirement.partition(";")[2].replace('"', "'").split())


class Dependencies:
    """A project's packages. Each method returns a line for each version that it changed."""

    def __init__(self, builder: PythonBuilder, lists: Iterable[DependencyList]) -> None:
        self._builder, self._project = builder, builder.project
        self._declared = list(builder.requirements())
        self._old = builder.saved_lock()
        self.has_changed = False
        builder.report.stop_on_errors()
        self._drafts = [_Draft(self._project.root, form) for form in lists]
        for entry in self._listed():
            if entry in self._declared:
                self._declared.remove(entry)

    def add(self, requirements: Sequence[str]) -> list[str]:
        """A requirement that names no version gets the one that was chosen as its lower bound."""
        for requirement in requirements:
            if flaw := flaw_in(requirement):
                raise UsageError(f"{requirement!r} is not a requirement", hint=flaw)
            if span_of_module(package_name(requirement)) == (OLDEST_MINOR, NEWEST_MINOR):
                why = f"{package_name(requirement)} is part of Python, and needs no package"
                raise UsageError(why, hint="A package of that name is a stranger's, or obsolete.")
        known = {package_name(entry) for entry in self._listed()}
        new = [each.strip() for each in requirements]
        new = [each for each in new if package_name(each) not in known or not _is_name(each)]
        for requirement in new:
            self._put(requirement)
        lock = self._solve()
        for requirement in new:
            self._put(_bounded(requirement, lock))
        return self._save(replace(lock, wanted=self._with_entries(lock)))

    def remove(self, names: Sequence[str]) -> list[str]:
        for name in map(package_name, names):
            if not any(draft.find(name) for draft in self._drafts):
                raise self._not_listed(name)
        for name in map(package_name, names):
            for draft in self._drafts:
                draft.drop(draft.find(name))
        return self._save(self._solve())

    def update(self, names: Sequence[str], *, dry_run: bool) -> list[str]:
        locked = {package.name for package in self._old.packages} if self._old else set()
        for name in names:
            if package_name(name) not in locked or not _is_name(name):
                hint = 'It takes names. To choose a version: `hmapdev add "NAME==1.0"`.'
                raise HmapError(f"{LOCK} has no package {name}", hint=hint)
        lock = self._solve(set(map(package_name, names)) or locked)
        return list(changes(self._old, lock)) if dry_run else self._save(lock)

    def _listed(self) -> list[str]:
        return [
            entry for draft in self._drafts for entry in draft.form.entries(draft.text) if entry
        ]

    def _put(self, requirement: str) -> None:
        """Where the package is listed already, or else in the first list that can hold it."""
        name, marker = package_name(requirement), _marker(requirement)
        able = [draft for draft in self._drafts if draft.form.can_hold(requirement)]
        home = next((draft for draft in able if draft.find(name, marker)), able[0])
        for draft in self._drafts:
            found = draft.find(name, marker)
            draft.drop(found[1:] if draft is home else found)
        index = next(iter(home.find(name, marker)), None)
        home.text = home.form.with_entry(home.text, requirement, index)

    def _with_entries(self, lock: Lock | None) -> Wanted:
        return self._builder.wanted([*self._declared, *self._listed()], lock)

    def _solve(self, renewed: Collection[str] = ()) -> Lock:
        builder, wanted = self._builder, self._with_entries(self._old)
        chosen = targets.choose(
            (),
            self._project.manifest.targets,
            merged=self._project.manifest.bundle,
            supported=builder.targets,
            report=builder.report,
        )
        platforms, offline = chosen.platforms or [host_platform()], builder.options.offline
        return new_lock(
            self._project, self._old, wanted, platforms, offline=offline, renewed=renewed
        )

    def _save(self, lock: Lock) -> list[str]:
        with ExitStack() as undoing:
            for draft in self._drafts:
                draft.save()
                undoing.callback(draft.restore)
            if lock != self._old and (self._old or lock.packages):
                write_lock(self._project.root, lock)
            undoing.pop_all()
        self.has_changed = lock != self._old
        return list(changes(self._old, lock))

    def _not_listed(self, name: str) -> HmapError:
        files = " or ".join(draft.form.file for draft in self._drafts)
        hint = f"It lists: {', '.join(map(package_name, self._listed())) or 'nothing'}."
        if self._old and any(package.name == name for package in self._old.packages):
            hint = f'To leave it out, put "exclude_dependencies": ["{name}"] in plg.json.'
        return HmapError(f"{name} is not listed in {files}", hint=hint)


def _is_name(requirement: str) -> bool:
    return re.fullmatch(r"[\w.-]+", requirement) is not None


def _bounded(requirement: str, lock: Lock) -> str:
    package, semicolon, marker = requirement.partition(";")
    versions = [each.version for each in lock.packages if each.name == package_name(package)]
    if not versions or not re.fullmatch(r"[\w.-]+\s*(\[[^]]*\])?\s*", package):
        return requirement
    oldest = min(versions, key=version_order).partition("+")[0]
    return f"{package.rstrip()}>={oldest}{semicolon}{marker}"

"""Add, remove and update packages. Nothing is written until a new lock has been found."""

from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.platforms import host_platform
from hmapdev.base.pythons import NEWEST_MINOR, OLDEST_MINOR
from hmapdev.base.versions import version_order
from hmapdev.build import targets
from hmapdev.build.dependencies.declared import located
from hmapdev.build.dependencies.inference import KNOWN_IMPORTS
from hmapdev.build.dependencies.listing import Listing
from hmapdev.build.dependencies.lock import LOCK, Lock, Wanted, changes, write_lock
from hmapdev.build.dependencies.locking import new_lock
from hmapdev.build.dependencies.requirements import Listed, flaw_in
from hmapdev.build.python import PythonBuilder
from hmapdev.build.standalone.locking import new_interpreter
from hmapdev.project.packages import package_name
from hmapdev.project.stdlib import span_of_module


class Dependencies:
    """A project's packages. Each method returns a line for each version that it changed."""

    def __init__(self, builder: PythonBuilder) -> None:
        self._builder, self._project = builder, builder.project
        self._declared, self._old = builder.declared(), builder.saved_lock()
        self.has_changed = False
        self._listing = Listing(self._project.root, self._declared.lists)

    def add(self, requirements: Sequence[str]) -> list[str]:
        """A package that has no versions yet gets the one that was chosen as its lower bound."""
        added: dict[tuple[str, str], Listed] = {}
        entries = [self._addable(requirement) for requirement in requirements]
        for given in entries:
            if not self._declared.lists_with(given.name) or given != Listed(given.name):
                added[given.identity] = entry = self._listing.merged(given)
                self._listing.put(entry, self._declared.lists_for(entry.name))
        lock = self._solve()
        for entry in added.values():
            self._listing.put(_bounded(entry, lock), self._declared.lists_for(entry.name))
        wanted = replace(lock.wanted, dependencies=self._wanted().dependencies)
        names = [package_name(entry.name) for entry in entries]
        return self._save(replace(lock, wanted=wanted), added=names)

    def remove(self, names: Sequence[str]) -> list[str]:
        known = set(map(package_name, self._listing.requirements))
        for name in map(package_name, names):
            if name not in known:
                raise self._not_listed(name)
            self._listing.remove(name)
        return self._save(self._solve(), removed=list(map(package_name, names)))

    def update(self, names: Sequence[str], *, dry_run: bool) -> list[str]:
        carried = self._old.interpreter if self._old else None
        known = self._locked | ({"python"} if carried else set())
        for name in names:
            if package_name(name) not in known or Listed.parse(name) != Listed(name):
                hint = 'It takes names. To choose a version: `hmapdev add "NAME==1.0"`.'
                raise HmapError(f"{LOCK} has no package {name}", hint=hint)
        renewed = set(map(package_name, names)) or known
        lock = self._solve(renewed & self._locked)
        if carried and "python" in renewed:
            platforms = [each for each in targets.ALL if str(each) in carried.targets]
            newest = new_interpreter(lock.wanted.carried_python, platforms, self._builder.options)
            lock = replace(lock, interpreter=newest)
        return list(changes(self._old, lock)) if dry_run else self._save(lock)

    @property
    def _locked(self) -> set[str]:
        old = self._old
        return {*(package.name for package in old.packages), *old.wanted.folders} if old else set()

    def _addable(self, requirement: str) -> Listed:
        entry = Listed.parse(requirement)
        if entry.path:
            entry = located(entry, Path.cwd(), self._project.root)
        if flaw := flaw_in(str(entry) if entry.path else requirement):
            raise UsageError(f"{requirement!r} is not a requirement", hint=flaw)
        name = package_name(entry.name)
        if span_of_module(name) == (OLDEST_MINOR, NEWEST_MINOR):
            why = f"{name} is part of Python, and needs no package"
            raise UsageError(why, hint="A package of that name is a stranger's, or obsolete.")
        if name in map(package_name, self._builder.sdk_packages):
            raise UsageError(f"{name} is in every bundle, and needs no package")
        if name in map(package_name, self._project.manifest.exclude_dependencies):
            hint = 'Take it off "exclude_dependencies" in plg.json first.'
            raise UsageError(f"{name} is excluded", hint=hint)
        packages = KNOWN_IMPORTS.get(entry.name, [name])
        if name not in packages and not entry.address:
            why = f"{entry.name} is a module, and its package has another name"
            raise UsageError(why, hint=f"Run `hmapdev add {packages[0]}`.")
        if _holds_login(entry.address):
            raise UsageError(
                f"the address of {name} holds a login, which would be committed with the project",
                hint="Leave it out, and put it in ~/.netrc or give it to git's credential helper.",
            )
        return entry

    def _wanted(self) -> Wanted:
        return self._builder.wanted(self._old, self._listing.edits)

    def _solve(self, renewed: Collection[str] = ()) -> Lock:
        builder, manifest = self._builder, self._project.manifest
        chosen = targets.choose(
            (),
            manifest.targets,
            merged=manifest.bundle,
            supported=builder.targets,
            report=builder.report,
        )
        platforms, offline = chosen.platforms or [host_platform()], builder.options.offline
        return new_lock(
            self._project, self._old, self._wanted(), platforms, offline=offline, renewed=renewed
        )

    def _save(
        self, lock: Lock, added: Sequence[str] = (), removed: Sequence[str] = ()
    ) -> list[str]:
        with self._listing.saving():
            self._builder.follow_edit(lock, added, removed)
            if lock != self._old and (self._old or lock.wanted.has_packages):
                write_lock(self._project.root, lock)
                self.has_changed = True
        return list(changes(self._old, lock))

    def _not_listed(self, name: str) -> HmapError:
        if name in map(package_name, self._wanted().dependencies):
            hint = "The framework or a folder needs it, or a file that requirements.txt includes."
        elif name in self._locked:
            hint = f'To leave it out, put "exclude_dependencies": ["{name}"] in plg.json.'
        else:
            listed = map(package_name, self._listing.requirements)
            hint = f"It lists: {', '.join(listed) or 'nothing'}."
        return HmapError(f"{name} is not listed in {' or '.join(self._listing.files)}", hint=hint)


def _holds_login(address: str) -> bool:
    """`git@` before an SSH host is no secret."""
    parts = urlsplit(address)
    secret = parts.password or (parts.username if "http" in parts.scheme else "")
    return bool(secret)


def _bounded(entry: Listed, lock: Lock) -> Listed:
    versions = [each.version for each in lock.packages if each.name == package_name(entry.name)]
    if entry.versions or not versions:
        return entry
    oldest = min(versions, key=version_order).partition("+")[0]
    return entry._replace(versions=f">={oldest}")

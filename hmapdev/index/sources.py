"""Install and upgrade plugins from their source: a folder, or a git repository."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from hmapdev.base.errors import HmapError
from hmapdev.bundle.source import Build, Built, HostFacts, Member, Order, Source
from hmapdev.index.choosing import HeldBackError
from hmapdev.index.repositories import Repository, Revision

Record = dict[str, Any]


@dataclass
class Sources:
    build: Build
    ask_host: Callable[[], HostFacts]
    put: Callable[[Built], Record]
    """Installs a bundle in the host, and gives the host's answer."""
    remove: Callable[[str], Record]
    roll_back: Callable[[str], Record]
    notify: Callable[[str], None] = lambda _: None
    may_switch: bool = False
    dry_run: bool = False
    python: str = ""
    """The owner's choice, in place of the host's own."""

    @cached_property
    def host(self) -> HostFacts:
        return self.ask_host()

    def install_folder(self, folder: Path) -> Record:
        self.require_unsigned(str(folder))
        with self.scratch() as scratch:
            return self.deliver(self.make(folder.resolve(), Source(), scratch))

    def install_repository(self, repository: Repository, name: str = "", index: str = "") -> Record:
        """`name` is the one under which the registry `index` lists it."""
        self.require_unsigned(name or repository.address)
        if name:
            self.require_own_name(name, repository.address)
        return self._install(repository, repository.newest(), name, index)

    def upgrade(self, name: str, *, is_named: bool) -> Record | None:
        known = self.host.plugins[name]
        assert known.source
        address, ref = known.source.address, known.source.ref
        if not address:
            if not is_named:
                return None
            raise HmapError(f"{name} was built from a folder", hint="Install the folder again.")
        repository = Repository(address, ref, not known.source.index, known.source.subdirectory)
        if known.source.pinned:
            hint = f"To follow its default branch: hmapdev install {repository.request}"
            raise HeldBackError(f"{name} is pinned at {ref}", hint=hint)
        if (newest := repository.newest()).commit == known.source.commit:
            return None
        if newest.commit in known.declined and not is_named:
            hint = f"To upgrade it all the same: hmapdev plugins upgrade {name}"
            raise HeldBackError(f"{name} was rolled back from {newest.commit[:7]}", hint=hint)
        self.require_unsigned(name)
        return self._install(repository, newest, name, known.source.index)

    def _install(self, repository: Repository, wanted: Revision, name: str, index: str) -> Record:
        address, plugins = repository.address, self.host.plugins
        notice = f"{name or 'This plugin'} is unsigned code from {address}, at {wanted.commit[:7]}."
        sources = (known.source for known in plugins.values() if known.source)
        alike = (each for each in sources if each.subdirectory == repository.subdirectory)
        old = next((each for each in alike if _is_same(each.address, address)), Source())
        if self.dry_run:
            return planned(
                name or address, old.commit[:7] or None, wanted.commit[:7], index, notice
            )
        self.notify(notice)
        with self.scratch() as scratch:
            commit = repository.check_out(wanted.commit, folder := scratch / "source")
            source = Source(
                address=address,
                ref=repository.ref,
                subdirectory=repository.subdirectory,
                commit=commit,
                pinned=wanted.is_pinned,
                index=index,
                python=old.python,
                lock=old.lock,
            )
            built = self.make(folder, source, scratch)
            if name and built.name != name:
                raise HmapError(
                    f"{address} holds the plugin {built.name}, not {name}",
                    hint=f"To install it all the same: hmapdev install {repository.request}",
                )
            self.require_own_name(built.name, address)
            if repository.url != address:
                hint = "For upgrades, give it in ~/.netrc or by git's credential helper."
                built.warnings.append(f"the login in the address is not kept\n{hint}")
            answer = self.deliver(built) | {"commit": commit}
        if answer.get("action") == "reinstalled" and old.commit not in ("", commit):
            answer["action"] = "upgraded"
        return answer

    def require_unsigned(self, subject: str) -> None:
        if not self.host.takes_unsigned:
            raise HmapError(
                f"{subject} is not trusted: what is built from source is not signed",
                hint="This home takes only bundles signed by a key in its trusted/ folder. "
                "Build it, sign it with such a key, and install the bundle.",
            )

    def require_own_name(self, name: str, address: str) -> None:
        """A name comes with data, settings and grants. `address` is empty for a set."""
        if self.may_switch or not (known := self.host.plugins.get(name)):
            return
        source = known.source or Source()
        if not (_is_same(source.address, address) if address else source.members):
            what = "the data of a plugin" if known.is_removed else "a plugin"
            raise HmapError(
                f"this home has {what} {name} from {source.address or 'another source'}",
                hint="To give its data, settings and grants to this one, add --switch-index.",
            )

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix="hmapdev-source-") as folder:
            yield Path(folder).resolve()

    def make(self, folder: Path, source: Source, scratch: Path, newcomer: str = "") -> Built:
        source = replace(source, python=self.python or source.python, built_ns=time.time_ns())
        host, python = self.host, source.python or self.host.python
        self.notify(f"Building for {host.platform}")
        order = Order(str(folder), host.platform, python, source, newcomer, host.takes_large)
        return self.build(order, scratch)

    def deliver(self, built: Built) -> Record:
        if (holder := self.holder_of(built.name)) not in ("", built.name):
            hint = f"First run: hmapdev plugins remove {built.name}"
            raise HmapError(f"{built.name} is already in the set {holder}", hint=hint)
        try:
            answer = self.put(built)
        finally:
            self.forget_host()
        warnings = [*built.warnings, *answer.get("warnings", ())]
        return answer | ({"warnings": warnings} if warnings else {})

    def forget_host(self) -> None:
        vars(self).pop("host", None)

    def members(self, holder: str) -> dict[str, Member]:
        known = self.host.plugins.get(holder)
        return known.source.members if known and known.source and not known.is_removed else {}

    def holder_of(self, member: str) -> str:
        return next((name for name in self.host.plugins if member in self.members(name)), "")


def planned(name: str, previous: str | None, version: str, index: str, notice: str) -> Record:
    record = {"name": name, "status": "planned", "previous_version": previous, "version": version}
    return record | {"index": index, "notice": notice}


def _is_same(address: str, other: str) -> bool:
    first, second = (each.rstrip("/").removesuffix(".git") for each in (address, other))
    return first == second

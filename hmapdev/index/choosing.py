"""Decide which releases to install."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.versions import VersionOrder, is_prerelease, satisfies, version_order
from hmapdev.bundle.needs import HostNeeds
from hmapdev.index.fetching import Index
from hmapdev.index.listing import Release

Unmet = Callable[[HostNeeds, str], HmapError | None]
"""Why what has those needs, and that name, cannot run on the host."""


class Present(NamedTuple):
    """A plugin that the host has."""

    version: str
    bound_to: str
    requires: Mapping[str, str] = {}


def present_in(
    records: Iterable[Mapping[str, Any]], bound: Mapping[str, str]
) -> dict[str, Present]:
    """From a host's list of plugins. `bound` has the indexes that a kernel does not remember."""
    return {
        record["name"]: Present(
            record.get("version", ""),
            record.get("index", bound.get(record["name"], "")),
            record.get("requires", {}),
        )
        for record in records
    }


class Choice(NamedTuple):
    name: str
    release: Release
    source: Index


class Chooser:
    def __init__(
        self,
        addresses: Sequence[str],
        installed: Mapping[str, Present],
        unmet: Unmet,
        *,
        only: str = "",
        may_switch: bool = False,
    ) -> None:
        """`only` is an index to take the named plugins from, in place of the usual `addresses`."""
        self._addresses = addresses
        self._installed = installed
        self._unmet = unmet
        self._only = only
        self._may_switch = may_switch
        self._indexes: dict[str, Index] = {}

    def for_install(self, requests: Iterable[str]) -> list[Choice]:
        """Each request is `NAME` or `NAME==VERSION`."""
        wanted = []
        for request in requests:
            name, equals, version = (part.strip() for part in request.partition("=="))
            if equals and not version:
                raise UsageError(f"{request!r} has no version", hint=f"For example: {name}==1.2.0")
            wanted.append(self._choose(name, self._named_source(name), exactly=version))
        return self._with_required(wanted)

    def for_upgrade(self, names: Sequence[str]) -> list[Choice]:
        """The newer releases of these plugins or, given none, of all that came from an index."""
        later = {}
        for name in names or filter(self._bound, self._installed):
            if name not in self._installed:
                raise HmapError(f"{name} is not installed", hint=f"Run: hmapdev install {name}")
            version, address, _ = self._installed[name]
            if not address:
                raise HmapError(
                    f"{name} did not come from an index",
                    hint=f"To take it from one from now on: hmapdev install {name}",
                )
            index = self._index(address)
            releases = index.plugins[name].releases if name in index.plugins else []
            later[name] = [
                release
                for release in releases
                if version_order(release.version) > version_order(version)
                and (is_prerelease(version) or not is_prerelease(release.version))
            ]
        return self._with_required(self._newest_allowed(later))

    def summary(self, choices: Iterable[Choice]) -> list[dict[str, str | None]]:
        """What installing them would change."""
        versions = {name: present.version for name, present in self._installed.items()}
        return [
            {
                "name": name,
                "previous_version": versions.get(name),
                "version": release.version,
                "index": index.address,
            }
            for name, release, index in choices
        ]

    def _newest_allowed(self, later: dict[str, list[Release]]) -> list[Choice]:
        """The best of each plugin's releases that no other plugin's requirement rules out."""
        while True:
            best = {}
            for name, releases in later.items():
                with suppress(_NoFitError):
                    best[name] = self._best(name, releases)
            demands = [best.get(name, now).requires for name, now in self._installed.items()]
            ruled_out = [
                name
                for name, release in best.items()
                if not all(satisfies(release.version, each.get(name, "")) for each in demands)
            ]
            if not ruled_out:
                return [Choice(name, best[name], self._index(self._bound(name))) for name in best]
            for name in ruled_out:
                later[name].remove(best[name])

    def _with_required(self, wanted: Sequence[Choice]) -> list[Choice]:
        """Add what they require and the host lacks, each before what requires it."""
        chosen = {choice.name: choice for choice in wanted}
        ordered: dict[str, Choice] = {}

        def visit(choice: Choice, path: list[str]) -> None:
            if choice.name in path:
                raise HmapError(f"plugins require each other: {' -> '.join([*path, choice.name])}")
            for name, specifier in choice.release.requires.items():
                if name not in chosen:
                    present = self._installed.get(name)
                    if present and satisfies(present.version, specifier):
                        continue
                    chosen[name] = self._required(name, specifier, choice)
                if not satisfies(version := chosen[name].release.version, specifier):
                    raise HmapError(
                        f"{choice.name} requires {name}{specifier}, but {version} was chosen",
                        hint=f"Name a version that suits all: hmapdev install {name}==VERSION",
                    )
                if name not in ordered:
                    visit(chosen[name], [*path, choice.name])
            ordered[choice.name] = choice

        for choice in wanted:
            visit(choice, [])
        return list(ordered.values())

    def _required(self, name: str, specifier: str, by: Choice) -> Choice:
        try:
            if bound := self._bound(name):
                index = self._index(bound)
            else:
                index = by.source if name in by.source.plugins else self._only_source(name)
            return self._choose(name, index, specifier=specifier)
        except HmapError as error:
            reason = f"{by.name} requires the plugin {name}{specifier}: {error.message}"
            raise HmapError(reason, hint=error.hint) from None

    def _named_source(self, name: str) -> Index:
        bound = self._bound(name)
        if bound and self._only not in ("", bound) and not self._may_switch:
            raise HmapError(
                f"{name} came from the index {bound}, and stays bound to it",
                hint=f"To take it from {self._only} from now on, add --switch-index.",
            )
        address = self._only or bound
        return self._index(address) if address else self._only_source(name)

    def _only_source(self, name: str) -> Index:
        """Whoever gets a name into another index must not get their code installed by that."""
        if not self._addresses:
            raise HmapError(
                f"{name} is not a file, and this home has no index to look for it in",
                hint="Add one with `hmapdev index add URL`, or give --index URL.",
            )
        having = [address for address in self._addresses if name in self._index(address).plugins]
        if not having:
            raise HmapError(f"no index has a plugin {name!r}", hint=f"Try: hmapdev search {name}")
        if len(having) > 1:
            raise HmapError(
                f"{name} is in several indexes: {', '.join(having)}",
                hint=f"Choose one: hmapdev install {name} --index {having[0]}",
            )
        return self._index(having[0])

    def _choose(self, name: str, index: Index, exactly: str = "", specifier: str = "") -> Choice:
        if name not in index.plugins:
            raise HmapError(f"the index {index.address} has no plugin {name!r}")
        releases = index.plugins[name].releases
        matching = [
            release
            for release in releases
            if (not exactly or version_order(release.version) == version_order(exactly))
            and (not specifier or satisfies(release.version, specifier))
        ]
        if not matching:
            known = ", ".join(dict.fromkeys(release.version for release in releases))
            raise HmapError(
                f"{name} has no version {exactly or specifier}", hint=f"It has {known}."
            )
        return Choice(name, self._best(name, matching), index)

    def _best(self, name: str, releases: Sequence[Release]) -> Release:
        """The newest that fits the host, and a pre-release only if nothing else does."""
        reasons = []
        for release in sorted(releases, key=_preference, reverse=True):
            if not (unmet := self._unmet(release.needs(), f"{name} {release.version}")):
                return release
            reasons.append(unmet.message)
        raise _NoFitError(f"no release of {name} fits the host", hint="\n".join(reasons[:4]))

    def _bound(self, name: str) -> str:
        return self._installed[name].bound_to if name in self._installed else ""

    def _index(self, address: str) -> Index:
        return self._indexes.setdefault(address, Index(address))


class _NoFitError(HmapError):
    pass


def _preference(release: Release) -> tuple[bool, VersionOrder]:
    return not is_prerelease(release.version), version_order(release.version)

"""Decide which releases to install."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.pythons import CARRY_ONE
from hmapdev.base.versions import VersionOrder, is_prerelease, satisfies, version_order
from hmapdev.bundle.needs import HostNeeds
from hmapdev.index.fetching import Index
from hmapdev.index.listing import Release, split_request
from hmapdev.index.lookup import Lookup

Unmet = Callable[[HostNeeds, str], HmapError | None]
"""Why what has those needs, and that name, cannot run on the host."""


class Choice(NamedTuple):
    name: str
    release: Release
    source: Index
    pin: bool = False


Plan = dict[str, Choice | HmapError]
"""For each plugin that is wanted, its release, or why it gets none."""


class HeldBackError(HmapError):
    """The owner's earlier choice, or a plugin that stays as it is, stands in the way."""


class Chooser:
    def __init__(
        self,
        addresses: Sequence[str],
        records: Iterable[Mapping[str, Any]],
        unmet: Unmet,
        *,
        only: str = "",
        may_switch: bool = False,
    ) -> None:
        """`records` are the host's plugins. `only` is an index to use in place of `addresses`."""
        self.lookup = Lookup(addresses, records, only, may_switch=may_switch)
        self.installed = self.lookup.installed
        # What the indexes say against the plugins that were looked at for an upgrade.
        self.warnings: list[str] = []
        self._unmet = unmet

    def for_install(self, requests: Iterable[str]) -> Plan:
        """Each request is `NAME` or `NAME==VERSION`."""
        plan: Plan = {}
        for name, version in map(split_request, requests):
            with _noting_failure(plan, name):
                plan[name] = self.choose(name, self.lookup.named_source(name), exactly=version)
        return plan

    def for_upgrade(self, names: Sequence[str]) -> Plan:
        """The newer releases of these plugins or, given none, of all that are not held back."""
        plan: Plan = {}
        later = {}
        for name in names or filter(self._is_upgradable, self.installed):
            with _noting_failure(plan, name):
                releases = self._later(name)
                later[name] = releases if names else self._not_held(name, releases)
        best = self._newest_allowed(later)
        # A plugin goes before those that it has required so far, in case it stays as it is.
        required = {other for name in best for other in self.installed[name].requires}
        for name in sorted(best, key=required.__contains__):
            plan[name] = Choice(name, best[name], self.lookup.index(self.lookup.bound(name)))
        return plan

    def _is_upgradable(self, name: str) -> bool:
        bound = self.lookup.bound(name)
        return bool(bound) and self.lookup.only in ("", bound) and not self.installed[name].source

    def _later(self, name: str) -> list[Release]:
        """Those that fit the host, the best first."""
        if name not in self.installed:
            raise HmapError(f"{name} is not installed", hint=f"Run: hmapdev install {name}")
        version, address = self.installed[name].version, self.lookup.bound(name)
        if not address:
            raise HmapError(
                f"{name} did not come from an index",
                hint=f"To take it from one from now on: hmapdev install {name}",
            )
        if not (listed := self.lookup.index(address).plugins.get(name)):
            self.warnings.append(f"{name} is no longer in the index {address}")
            return []
        if any(each.yanked and each.version == version for each in listed.releases):
            self.warnings.append(f"{name} {version} has been yanked from its index")
        if (latest := listed.latest()) and latest.deprecated:
            self.warnings.append(f"{name} is deprecated")
        return [
            release
            for release in sorted(listed.offered(), key=_preference, reverse=True)
            if version_order(release.version) > version_order(version)
            and (is_prerelease(version) or not is_prerelease(release.version))
            and not self._unmet(release.needs(), f"{name} {release.version}")
        ]

    def _not_held(self, name: str, releases: list[Release]) -> list[Release]:
        present = self.installed.get(name)
        if not (present and releases):
            return releases
        hint = f"To upgrade it all the same: hmapdev plugins upgrade {name}"
        if present.pinned:
            raise HeldBackError(f"{name} is pinned at {present.version}", hint=hint)
        rejected = version_order(present.rejected)
        if later := [each for each in releases if version_order(each.version) > rejected]:
            return later
        raise HeldBackError(f"{name} was rolled back from {present.rejected}", hint=hint)

    def _newest_allowed(self, later: dict[str, list[Release]]) -> dict[str, Release]:
        """The first of each plugin's releases that no other plugin's requirement rules out."""
        while True:
            best = {name: releases[0] for name, releases in later.items() if releases}
            demands = [best.get(name, now).requires for name, now in self.installed.items()]
            ruled_out = [
                name
                for name, release in best.items()
                if not all(satisfies(release.version, each.get(name, "")) for each in demands)
            ]
            if not ruled_out:
                return best
            for name in ruled_out:
                del later[name][0]

    def choose(self, name: str, index: Index, exactly: str = "", specifier: str = "") -> Choice:
        """A `specifier` is another plugin's wish, which does not outweigh the owner's."""
        if not (listed := index.plugins.get(name)):
            raise HmapError(f"the index {index.address} has no plugin {name!r}")
        if name in index.offers:
            hint = f"To agree: hmapdev install {name}"
            raise HmapError(f"{index.address} offers {name} only as unsigned source", hint=hint)
        if exactly:
            return Choice(name, self._best(name, listed.exactly(name, exactly)), index, pin=True)
        matching = [each for each in listed.offered() if satisfies(each.version, specifier)]
        if not matching:
            raise HmapError(
                f"{name} has no version {specifier or 'that may be chosen'}",
                hint=listed.versions_hint(),
            )
        best = self._best(name, self._not_held(name, matching) if specifier else matching)
        present = self.installed.get(name)
        if present and version_order(best.version) < version_order(present.version):
            raise HmapError(
                f"{name} {present.version} is installed, and the index offers only {best.version}",
                hint=f"To go back to that: hmapdev install {name}=={best.version}",
            )
        return Choice(name, best, index)

    def _best(self, name: str, releases: Sequence[Release]) -> Release:
        """The newest that fits the host, and a pre-release only if nothing else does."""
        reasons = []
        for release in sorted(releases, key=_preference, reverse=True):
            if not (unmet := self._unmet(release.needs(), f"{name} {release.version}")):
                return release
            reasons.append(unmet)
        lines = [unmet.message for unmet in reasons[:4]]
        lines += [CARRY_ONE] if any(CARRY_ONE in unmet.hint for unmet in reasons) else []
        raise HmapError(f"no release of {name} fits the host", hint="\n".join(lines))


@contextmanager
def _noting_failure(plan: Plan, name: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except HmapError as error:
        plan[name] = error


def _preference(release: Release) -> tuple[bool, VersionOrder]:
    return not is_prerelease(release.version), version_order(release.version)

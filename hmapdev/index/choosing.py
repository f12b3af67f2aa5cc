"""Decide which releases to install."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import msgspec

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.pythons import CARRY_ONE
from hmapdev.base.versions import VersionOrder, is_prerelease, satisfies, version_order
from hmapdev.bundle.needs import HostNeeds
from hmapdev.index.fetching import Index
from hmapdev.index.listing import Release, split_request

MAX_REQUIRED = 100

Unmet = Callable[[HostNeeds, str], HmapError | None]
"""Why what has those needs, and that name, cannot run on the host."""


class Present(msgspec.Struct, frozen=True):
    """A plugin that the host has. The fields are keys of the host's list of plugins."""

    version: str = ""
    index: str = ""
    requires: dict[str, str] = {}
    pinned: bool = False
    rejected: str = ""
    source: dict[str, Any] | None = None
    """If it was built to be installed. For a member of a set, that is the set's."""

    @property
    def members(self) -> dict[str, Any]:
        return self.source["members"] if self.source else {}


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
        self.installed = {record["name"]: msgspec.convert(record, Present) for record in records}
        for holder in list(self.installed.values()):
            for name, member in holder.members.items():
                self.installed[name] = msgspec.convert(member | {"source": holder.source}, Present)
        # What the indexes say against the plugins that were looked at for an upgrade.
        self.warnings: list[str] = []
        self._addresses = addresses
        self._unmet = unmet
        self.only = only
        self._may_switch = may_switch
        self._indexes: dict[str, Index] = {}

    def for_install(self, requests: Iterable[str]) -> Plan:
        """Each request is `NAME` or `NAME==VERSION`."""
        plan: Plan = {}
        for name, version in map(split_request, requests):
            with _noting_failure(plan, name):
                plan[name] = self._choose(name, self._named_source(name), exactly=version)
        return plan

    def registry_of(self, name: str) -> Index | None:
        """The index that the name is taken from, if that offers it as source."""
        with suppress(HmapError):  # `for_install` reports it.
            if name in (index := self._named_source(name)).offers:
                return index
        return None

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
            plan[name] = Choice(name, best[name], self.index(self._bound(name)))
        return plan

    def with_required(self, wanted: Choice, plan: Plan) -> list[Choice]:
        """It comes last, and each that the host lacks comes before what requires it."""
        chosen, ordered = {wanted.name: wanted}, dict[str, Choice]()

        def visit(choice: Choice, path: list[str]) -> None:
            if choice.name in path:
                raise HmapError(f"plugins require each other: {' -> '.join([*path, choice.name])}")
            if len(chosen) > MAX_REQUIRED + 1:
                raise HmapError(f"{wanted.name} requires over {MAX_REQUIRED} other plugins")
            for name, specifier in choice.release.requires.items():
                if name not in chosen:
                    present = self.installed.get(name)
                    if present and satisfies(present.version, specifier):
                        continue
                    chosen[name] = self._required(name, specifier, choice, plan.get(name))
                if name not in ordered:
                    visit(chosen[name], [*path, choice.name])
            ordered[choice.name] = choice

        visit(wanted, [])
        self._require_agreement(wanted.name, ordered, plan)
        return list(ordered.values())

    def _require_agreement(self, wanted: str, chosen: dict[str, Choice], plan: Plan) -> None:
        """The chosen suit each other, and those that only came along suit the plugins that stay."""
        for choice in chosen.values():
            for name, specifier in choice.release.requires.items():
                if name in chosen and not satisfies(got := chosen[name].release.version, specifier):
                    raise HmapError(
                        f"{choice.name} requires {name}{specifier}, but {got} was chosen",
                        hint=f"Name a version that suits all: hmapdev install {name}==VERSION",
                    )
        for other, present in self.installed.items():
            if other not in chosen and not isinstance(plan.get(other), Choice):
                for name in (present.requires.keys() & chosen.keys()) - plan.keys():
                    if not satisfies(chosen[name].release.version, wish := present.requires[name]):
                        raise HeldBackError(
                            f"{wanted} needs a newer {name}, and {other} requires {name}{wish}",
                            hint=f"To upgrade it all the same: hmapdev install {name}",
                        )

    def _is_upgradable(self, name: str) -> bool:
        bound = self._bound(name)
        return bool(bound) and self.only in ("", bound) and not self.installed[name].source

    def _later(self, name: str) -> list[Release]:
        """Those that fit the host, the best first."""
        if name not in self.installed:
            raise HmapError(f"{name} is not installed", hint=f"Run: hmapdev install {name}")
        version, address = self.installed[name].version, self._bound(name)
        if not address:
            raise HmapError(
                f"{name} did not come from an index",
                hint=f"To take it from one from now on: hmapdev install {name}",
            )
        if not (listed := self.index(address).plugins.get(name)):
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

    def _required(
        self, name: str, specifier: str, by: Choice, planned: Choice | HmapError | None
    ) -> Choice:
        if isinstance(planned, Choice):
            return planned
        try:
            if planned:
                raise planned
            if bound := self._bound(name):
                index = self.index(bound)
            else:
                index = by.source if name in by.source.plugins else self._only_source(name)
            return self._choose(name, index, specifier=specifier)
        except HmapError as error:
            kind = HeldBackError if isinstance(error, HeldBackError) else HmapError
            reason = f"{by.name} requires the plugin {name}{specifier}: {error.message}"
            raise kind(reason, hint=error.hint) from None

    def _named_source(self, name: str) -> Index:
        bound = self._bound(name)
        if bound and self.only not in ("", bound) and not self._may_switch:
            raise HmapError(
                f"{name} came from the index {bound}, and stays bound to it",
                hint=f"To take it from {self.only} from now on, add --switch-index.",
            )
        source = self.installed[name].source if name in self.installed else None
        if source and source["address"] and not (bound or self._may_switch):
            raise HmapError(
                f"{name} came from {source['address']}, and stays bound to it",
                hint=f"Run `hmapdev plugins upgrade {name}`, or add --switch-index.",
            )
        address = self.only or bound
        return self.index(address) if address else self._only_source(name)

    def _only_source(self, name: str) -> Index:
        """Whoever gets a name into another index must not get their code installed by that."""
        if not self._addresses:
            raise HmapError(
                f"{name} is not a file, and this home has no index to look for it in",
                hint="Add one with `hmapdev index add URL`, or give --index URL.",
            )
        try:
            having = [each for each in self._addresses if name in self.index(each).plugins]
        except HmapError as error:
            choose = f"That index may have {name}. To take it from another, give --index URL."
            raise HmapError(error.message, hint=f"{error.hint}\n{choose}".strip()) from None
        if not having:
            raise HmapError(f"no index has a plugin {name!r}", hint=f"Try: hmapdev search {name}")
        if len(having) > 1:
            raise HmapError(
                f"{name} is in several indexes: {', '.join(having)}",
                hint=f"Choose one: hmapdev install {name} --index {having[0]}",
            )
        return self.index(having[0])

    def _choose(self, name: str, index: Index, exactly: str = "", specifier: str = "") -> Choice:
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

    def _bound(self, name: str) -> str:
        return self.installed[name].index if name in self.installed else ""

    def index(self, address: str) -> Index:
        return self._indexes.setdefault(address, Index(address))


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

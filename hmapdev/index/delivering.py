"""Install what was chosen from indexes. The commands and the console both come here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from hmapdev.base.errors import HmapError, UsageError, explained
from hmapdev.base.network import redact
from hmapdev.base.progress import Progress
from hmapdev.base.versions import satisfies
from hmapdev.bundle.signing import SignerChangedError
from hmapdev.index.choosing import Choice, Chooser, HeldBackError, Plan
from hmapdev.index.fetching import Index
from hmapdev.index.listing import split_request
from hmapdev.index.lookup import Present
from hmapdev.index.repositories import PREFIX, Repository
from hmapdev.index.requiring import with_required
from hmapdev.index.sets import Sets
from hmapdev.index.sources import Record, Sources

Downloading = Callable[[str], AbstractContextManager[Progress | None]]


class OtherSignerError(HmapError):
    """A bundle may not be installed until the owner accepts its signer."""


@dataclass
class Delivery:
    """Gives a record for each plugin as it goes. One that fails does not stop the others."""

    chooser: Chooser
    put: Callable[[Choice, Path], Record]
    """Installs a checked bundle in the host, and gives the host's answer."""
    signers: Mapping[str, str]
    """The key that each plugin is known by."""
    accept_signer: bool = False
    dry_run: bool = False
    downloading: Downloading = lambda _: nullcontext()
    scratch: Path | None = None
    roll_back: Callable[[str], Record] | None = None
    """Returns a plugin to its previous version and data. A kernel cannot."""
    sources: Sources | None = None
    apart: bool = False
    """A plugin that could join a set gets a bundle of its own."""
    failures: dict[str, HmapError] = field(default_factory=dict)

    def install(self, requests: Sequence[str]) -> Iterator[Record]:
        """Each is `NAME`, `NAME==VERSION` or `git+URL[@REF]`."""
        builds = {request: build for request in requests if (build := self._build_for(request))}
        plan = self.chooser.for_install([each for each in requests if each not in builds])
        yield from self._carry_out(plan, may_pass_over=False)
        for request, build in builds.items():
            yield from self._attempt(redact(request), build)

    def upgrade(self, names: Sequence[str]) -> Iterator[Record]:
        installed, named = self.chooser.installed, list[str]()
        for name in names:  # A set's name stands for all its members.
            named += installed[name].members if self._is_set(name) else [name]
        built = [n for n in named or installed if n in installed and installed[n].source]
        if (only := self.chooser.lookup.only) and not names:
            built = [name for name in built if installed[name].index == only]
        others = [name for name in named if name not in built]
        plan = self.chooser.for_upgrade(others) if others or not names else {}
        upgrades = (
            self._attempt(
                n, partial(self._rebuild, n, is_named=n in names), may_pass_over=n not in names
            )
            for n in built
            if not self._is_set(n)
        )
        return chain(self._carry_out(plan, may_pass_over=not names), chain.from_iterable(upgrades))

    def remove(self, members: Sequence[str]) -> Iterator[Record]:
        for name in members:
            yield from self._attempt(name, partial(self._sets.remove, name))

    def return_to_previous(self, members: Sequence[str]) -> Iterator[Record]:
        for name in members:
            yield from self._attempt(name, partial(self._sets.roll_back, name))

    @property
    def _sets(self) -> Sets:
        assert self.sources
        return Sets(self.sources)

    def _is_set(self, name: str) -> bool:
        members = self.chooser.installed.get(name, Present()).members
        return bool(members) and name not in members

    def _build_for(self, request: str) -> Callable[[], Record] | None:
        if not self.sources:
            return None
        if request.startswith(PREFIX):
            return partial(self.sources.install_repository, Repository.parse(request))
        name, version = split_request(request)
        offer = self.chooser.lookup.offer_of(name)
        return partial(self._take_offer, *offer, version) if offer else None

    def _take_offer(self, registry: Index, name: str, version: str) -> Record:
        assert self.sources
        offer = registry.offers[name]
        if member := offer.member:
            if version:
                as_of = member.as_of if version == member.version else ""
                member = replace(member, version=version, as_of=as_of, pinned=True)
            return self._sets.install(member, apart=self.apart)
        if version:
            hint = f"Name a tag or a commit: hmapdev install {PREFIX}{offer.repository}@REF"
            raise HmapError(f"{name} has no versions, only a repository", hint=hint)
        return self.sources.install_repository(Repository(offer.repository), name, registry.address)

    def _rebuild(self, name: str, *, is_named: bool) -> Record | None:
        assert self.sources
        if (present := self.chooser.installed[name]).members:
            index = self.chooser.lookup.index(present.index)
            return self._sets.upgrade(name, index, is_named=is_named)
        return self.sources.upgrade(name, is_named=is_named)

    def _attempt(
        self, name: str, work: Callable[[], Record | None], *, may_pass_over: bool = False
    ) -> Iterator[Record]:
        try:
            yield from filter(None, [work()])
        except (HmapError, OSError) as cause:
            yield self._failure(name, explained(cause), may_pass_over=may_pass_over)

    def _carry_out(self, plan: Plan, *, may_pass_over: bool) -> Iterator[Record]:
        done = set()
        for name in list(plan):
            if name in done:
                continue
            try:
                for record in self._deliver(self._group(name, plan), plan):
                    done.add(record["name"])
                    yield record
            except (HmapError, OSError) as cause:
                plan[name] = error = explained(cause)
                yield self._failure(name, error, may_pass_over=may_pass_over)

    def _failure(self, name: str, error: HmapError, *, may_pass_over: bool) -> Record:
        if isinstance(error, UsageError):
            raise error
        if may_pass_over and isinstance(error, HeldBackError):
            why = {"status": "passed_over", "reason": error.message, "hint": error.hint}
        else:
            self.failures[name] = error
            why = {"status": "failed", "error": error.message, "details": error.hint}
        return {"name": name, **why}

    def _group(self, name: str, plan: Plan) -> list[Choice]:
        if isinstance(wanted := plan[name], HmapError):
            raise wanted
        for other, present in self.chooser.installed.items():
            specifier = present.requires.get(name, "")
            is_stuck = isinstance(plan.get(other), HmapError)
            if is_stuck and not satisfies(wanted.release.version, specifier):
                raise HeldBackError(f"{other} stays as it is, and requires {name}{specifier}")
        return with_required(self.chooser, wanted, plan)

    def _deliver(self, group: Sequence[Choice], plan: Plan) -> Iterator[Record]:
        """A plugin and all that it requires are checked before the first of them is installed."""
        if self.dry_run:
            yield from (self._noted(choice, self._summary(choice)) for choice in group)
            return
        with TemporaryDirectory(dir=self.scratch) as folder:
            bundles = {choice.name: Path(folder, f"{n}.hmap") for n, choice in enumerate(group)}
            # Backwards, so that nothing is fetched on the index's word alone.
            for name, release, index, _ in reversed(group):
                with self.downloading(f"{name} {release.version}") as progress:
                    index.fetch(name, release, bundles[name], progress)
            if not self.accept_signer:
                self._require_known_signers(group, plan)
            before = dict(self.chooser.installed)
            for choice in group:
                try:
                    yield self._noted(choice, self.put(choice, bundles[choice.name]))
                except HmapError as error:
                    plan[choice.name] = error  # So that no other plugin has it tried again.
                    yield from self._take_back(group, before, error)
                    raise

    def _take_back(
        self, group: Sequence[Choice], before: Mapping[str, Present], failure: HmapError
    ) -> Iterator[Record]:
        """What was upgraded for a release that failed may be too new for the one that stays."""
        installed = self.chooser.installed
        for name in [choice.name for choice in reversed(group) if choice.name in before]:
            wishes = (each.requires.get(name, "") for each in installed.values())
            old, new = before[name].version, installed[name].version
            if self.roll_back and any(satisfies(old, w) and not satisfies(new, w) for w in wishes):
                try:
                    yield self.roll_back(name)
                    installed[name] = replace(before[name], rejected=new)
                except HmapError as error:
                    failure.hint += f"\n{name} could not be returned to {old}: {error.message}"

    def _require_known_signers(self, group: Sequence[Choice], plan: Plan) -> None:
        """All are named at once, since one yes accepts them all."""
        doubts, installed = [], self.chooser.installed
        for name, release, _, _ in group:
            known = self.signers.get(name)
            if known and known != release.signer:
                doubts.append(SignerChangedError(name, known, release.signer).message)
            is_bound = name in installed and installed[name].index
            is_new = not (name in plan or known or is_bound)
            by = next((each for each in reversed(group) if name in each.release.requires), None)
            if is_new and by and by.release.signer != release.signer:
                signed = f"signed by the key {release.signer}" if release.signer else "unsigned"
                doubts.append(f"{by.name} requires {name} {release.version}, which is {signed}")
        if doubts:
            hint = "If you expected that, add --accept-signer."
            raise OtherSignerError("\n".join(doubts), hint=hint)

    def _summary(self, choice: Choice) -> Record:
        present = self.chooser.installed.get(choice.name)
        return {
            "name": choice.name,
            "status": "planned",
            "previous_version": present.version if present else None,
            "version": choice.release.version,
            "index": choice.source.address,
        }

    def _noted(self, choice: Choice, record: Record) -> Record:
        name, release, index, pin = choice
        self.chooser.installed[name] = Present(
            release.version, index.address, release.requires, pin
        )
        if release.yanked:
            yanked = f"{name} {release.version} has been yanked from its index"
            record["warnings"] = [*record.get("warnings", ()), yanked]
        return record | {"name": name}

"""Choose the versions of a lock.

One answer is sought for every platform and Python. An environment that it does not serve, as
when a release has dropped Intel Macs, gets an answer of its own that keeps as close as it can.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from hmapdev.base.errors import HmapError
from hmapdev.base.platforms import Platform
from hmapdev.base.pythons import minor_of
from hmapdev.base.versions import version_order
from hmapdev.build.dependencies.environments import Environment, marker_for
from hmapdev.build.dependencies.lock import FORMAT, Lock, Package, Wanted
from hmapdev.build.dependencies.requirements import Listed
from hmapdev.build.dependencies.solver import Candidate, Solver, TooLargeError
from hmapdev.build.dependencies.uv import (
    ANY_INDEX,
    HOPELESS_SIZE,
    UnsatisfiableError,
    Uv,
    at_commit,
)
from hmapdev.build.targets import ALL
from hmapdev.project.packages import package_name


def resolve(
    uv: Uv,
    wanted: Wanted,
    required: Collection[Platform],
    old: Lock | None,
    renewed: Collection[str] = (),
) -> Lock:
    """Keep the versions in `old` where they fit, but for the packages named in `renewed`.

    A platform that has no solution is an error if it is `required`, and is otherwise left out.
    """
    resolver = _Resolver(uv, wanted, old, renewed)
    platforms = dict.fromkeys([*required, *ALL])
    environments = [Environment(p, minor_of(python)) for p in platforms for python in wanted.python]
    with ThreadPoolExecutor() as pool:
        pending = {each: pool.submit(resolver.answer_for, each) for each in environments}
    for environment, future in pending.items():
        if error := future.exception():
            if environment.platform in required or not isinstance(error, UnsatisfiableError):
                raise error
            platforms.pop(environment.platform, None)
    answers = {each: pending[each].result() for each in environments if each.platform in platforms}
    return Lock(
        format=FORMAT,
        wanted=wanted,
        targets=tuple(sorted(map(str, platforms))),
        skipped=dict(sorted(resolver.skipped.items())),
        packages=_merged(answers),
    )


def _merged(answers: Mapping[Environment, Sequence[Candidate]]) -> tuple[Package, ...]:
    users: dict[Package, set[Environment]] = {}
    hashes: dict[Package, set[str]] = {}
    for environment, candidates in answers.items():
        for package, _, _ in candidates:
            release = replace(package, marker="", hashes=())
            users.setdefault(release, set()).add(environment)
            hashes.setdefault(release, set()).update(package.hashes)
    return tuple(
        replace(each, marker=marker_for(users[each], answers), hashes=tuple(sorted(hashes[each])))
        for each in sorted(users, key=lambda each: (each.name, version_order(each.version)))
    )


class _Resolver:
    def __init__(self, uv: Uv, wanted: Wanted, old: Lock | None, renewed: Collection[str]) -> None:
        self._uv, self._wanted = uv, wanted
        refreshing = [] if uv.offline else [f"--refresh-package={name}" for name in renewed]
        dates = wanted.dates.uv_options if wanted.dates else []
        self._solver = Solver(
            uv, wanted.not_from_indexes, [*refreshing, *dates], wanted.constraints
        )
        self._kept = [p for p in old.packages if p.name not in renewed] if old else []
        self._kept.sort(key=lambda package: version_order(package.version))
        unchanged = old.wanted.dependencies if old else ()
        self._required = [
            self._at_kept_commit(each) if each in unchanged else each
            for each in wanted.dependencies
        ]
        self._shared = self._solve_for_all()
        self.skipped: dict[str, str] = {}

    def _at_kept_commit(self, requirement: str) -> str:
        address = Listed.parse(requirement).address
        for package in self._kept:
            if address and package.name == package_name(requirement):
                return requirement.replace(address, at_commit(address, package.commit))
        return requirement

    def _solve_for_all(self) -> list[Candidate] | None:
        requirements = [*self._required, *self._wanted.optional]
        oldest = min(self._wanted.python, key=minor_of)
        options = ["--universal", "--fork-strategy=fewest", f"--python-version={oldest}"]
        newest = {package.name: package for package in self._kept}
        try:
            return self._solver.solve(requirements, options, newest.values())
        except UnsatisfiableError:
            return None  # The conflict may be on Windows, or with a later Python.

    def answer_for(self, environment: Environment) -> list[Candidate]:
        optional = self._wanted.optional
        shared = None if self._shared is None else self._shared_in(environment)
        if not optional:
            return self._complete(environment, self._required, shared)
        try:
            return self._with_optional(environment, optional, shared)
        except UnsatisfiableError:
            answer = self._complete(environment, self._required)
        taken: list[str] = []
        for requirement in optional:
            try:
                answer = self._with_optional(environment, [*taken, requirement])
                taken.append(requirement)
            except TooLargeError:
                raise
            except UnsatisfiableError:
                self.skipped[requirement] = "has no release that suits the target and the rest"
        return answer

    def _shared_in(self, environment: Environment) -> list[Candidate]:
        return [each for each in self._shared or () if environment.matches(each.package.marker)]

    def _with_optional(
        self, environment: Environment, some: Iterable[str], start: list[Candidate] | None = None
    ) -> list[Candidate]:
        answer = self._complete(environment, [*self._required, *some], start)
        addressed = {package_name(each) for each in self._required if Listed.parse(each).address}
        for candidate in answer:
            if candidate.size_for(environment) is None and candidate.package.name not in addressed:
                self._require_pure(candidate, environment)
        return answer

    def _complete(
        self,
        environment: Environment,
        requirements: Sequence[str],
        start: list[Candidate] | None = None,
    ) -> list[Candidate]:
        """An answer whose packages all have files for `environment`."""
        kept = [package for package in self._kept if environment.matches(package.marker)]
        preferred = {each.package.name: each.package for each in self._shared_in(environment)}
        preferred |= {package.name: package for package in kept}
        options, answer = environment.uv_options, start
        if answer is None:
            answer = self._solver.solve(requirements, options, preferred.values())
        first = [each.package for each in answer]
        tried: set[str] = set()
        while lacking := self._first_without_wheel(answer, environment, tried):
            tried.add(lacking.package.name)
            narrower = [*options, f"--only-binary={lacking.package.name}"]
            try:
                if self._uv.settings.has_extra_indexes:
                    answer = self._from_any_index(requirements, narrower, first, kept)
                else:
                    answer = self._solver.solve(requirements, narrower, preferred.values())
                options = narrower
            except UnsatisfiableError:
                if not lacking.has_source:
                    raise self._no_wheel(lacking, environment) from None
        sizes = {each.package.name: each.size_for(environment) or 0 for each in answer}
        if sum(sizes.values()) > HOPELESS_SIZE:
            packages = [each.package for each in answer]
            raise self._solver.too_large(requirements, environment, packages, sizes)
        return answer

    def _from_any_index(
        self,
        requirements: Sequence[str],
        options: Sequence[str],
        chosen: Sequence[Package],
        kept: Sequence[Package],
    ) -> list[Candidate]:
        """Another index may have the wheel, but must not offer a version above those `chosen`.

        Bounds stand in for preferences, since uv looks for a preferred version in one index only.
        """

        def solve(highest: Iterable[Package]) -> list[Candidate]:
            bounds = [f"{each.name}<={each.version.partition('+')[0]}" for each in highest]
            return self._solver.solve(requirements, [*options, ANY_INDEX], (), bounds)

        with suppress(UnsatisfiableError):
            if kept:
                return solve([*chosen, *kept])
        return solve(chosen)

    def _first_without_wheel(
        self, answer: Sequence[Candidate], environment: Environment, tried: Collection[str]
    ) -> Candidate | None:
        """Source may do for a package that has no wheels at all, since it is probably pure."""
        native = {each.package.name for each in self._shared or () if each.wheels}
        for each in answer:
            needs_one = each.package.name in native or not each.has_source
            if needs_one and each.package.name not in tried and each.size_for(environment) is None:
                return each
        return None

    def _no_wheel(self, lacking: Candidate, environment: Environment) -> UnsatisfiableError:
        name, version = lacking.package.name, lacking.package.version
        hint = "Build for other targets or another --python, or use another package."
        if self._uv.settings.has_extra_indexes:
            hint += (
                "\nAn extra index comes first. If it holds an old copy, ask for a later one: "
                f'`hmapdev add "{name}>{version}"`.'
            )
        why = f"{name}=={version} has no wheel for {environment}, nor has an earlier one that fits"
        return UnsatisfiableError(why, hint=hint)

    def _require_pure(self, candidate: Candidate, environment: Environment) -> None:
        release = f"{candidate.package.name}=={candidate.package.version}"
        with TemporaryDirectory() as scratch:
            command = ["install", "-r", "-", "--no-deps", ANY_INDEX, "--target", scratch]
            try:
                self._uv.run([*command, *environment.uv_options], [release], "")
                tags = "".join(path.read_text() for path in Path(scratch).glob("*-info/WHEEL"))
            except HmapError:
                tags = ""
        if "-none-any" not in tags:
            raise self._no_wheel(candidate, environment)

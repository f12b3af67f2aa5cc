"""Choose one set of versions for all platforms."""

import json
import tomllib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from hmapdev.base.errors import HmapError
from hmapdev.base.platforms import Platform
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.lock import Lock, Package
from hmapdev.build.dependencies.uv import ANY_INDEX, Uv, platform_option
from hmapdev.build.targets import ALL
from hmapdev.project.manifest import PLG_JSON
from hmapdev.project.problems import Report


def require_valid(requirements: Sequence[str], report: Report) -> None:
    invalid = [text for text in requirements if not _is_valid(text)]
    for text in invalid:
        why, hint = f"{text!r} is not a requirement", 'Write it as pip does: "httpx>=0.28".'
        report.error("dependency-invalid", why, file=PLG_JSON, field="dependencies", hint=hint)
    if invalid:
        report.stop_on_errors()


def _is_valid(text: str) -> bool:
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return text.isprintable()


def pins(packages: Sequence[Package], requirements: Sequence[str]) -> list[str]:
    """A requirement for each package. An address is taken from the manifest, never the lock."""
    parsed = map(Requirement, requirements)
    urls: dict[str, str] = {canonicalize_name(r.name): f" @ {r.url}" for r in parsed if r.url}
    return [
        package.name
        + urls.get(package.name, f"=={package.version}")
        + (f" ; {package.marker}" if package.marker else "")
        for package in packages
    ]


def resolve(
    requirements: Sequence[str], python: str, old: Lock | None, root: Path, options: Options
) -> tuple[Package, ...]:
    """Versions in the `old` lock are kept where they still fit."""
    options.notify(f"Resolving dependencies for Python {python}")
    uv = Uv(root, python, offline=options.offline)
    universal = ["--universal", "--fork-strategy=fewest"]
    packages = _compile(uv, universal, requirements, old.packages if old else ())
    _refuse_overrides(requirements, packages)
    if not uv.has_extra_indexes:
        return tuple(packages)

    # uv has listed each package's files in one index, which may serve one platform only.
    def files_for(platform: Platform) -> list[Package]:
        try:
            return _compile(uv, ["--no-deps", ANY_INDEX, platform_option(platform)], pinned, ())
        except HmapError:
            return []  # It is reported if that platform is ever built.

    pinned = pins(packages, requirements)
    hashes = {(package.name, package.version): set(package.hashes) for package in packages}
    with ThreadPoolExecutor() as pool:
        for found in pool.map(files_for, ALL):
            for package in found:
                hashes.get((package.name, package.version), set()).update(package.hashes)
    return tuple(replace(p, hashes=tuple(sorted(hashes[p.name, p.version]))) for p in packages)


def _refuse_overrides(requirements: Sequence[str], packages: Sequence[Package]) -> None:
    """uv obeys `override-dependencies` in any pyproject.toml or uv.toml above the project."""
    for wanted in map(Requirement, requirements):
        found = [p.version for p in packages if p.name == canonicalize_name(wanted.name)]
        if found and not any(wanted.specifier.contains(v, prereleases=True) for v in found):
            raise HmapError(
                f"uv chose {wanted.name} {found[0]}, which does not fit {wanted}",
                hint="Look for override-dependencies in a pyproject.toml or uv.toml here or above.",
            )


def _compile(
    uv: Uv, arguments: Sequence[str], requirements: Sequence[str], preferred: Sequence[Package]
) -> list[Package]:
    with TemporaryDirectory() as scratch:
        # uv prefers the versions that it finds in its output file.
        output = Path(scratch, "pylock.toml")
        tables = [
            f"[[packages]]\nname = {json.dumps(p.name)}\nversion = {json.dumps(p.version)}\n"
            for p in preferred
        ]
        if tables:
            output.write_text('lock-version = "1.0"\ncreated-by = "hmapdev"\n' + "".join(tables))
        command = ["compile", "-", "--format=pylock.toml", "-o", str(output), *arguments]
        uv.run(command, requirements, "cannot resolve the dependencies")
        found = tomllib.loads(output.read_text("utf-8")).get("packages", [])
    return [_package(table) for table in found]


def _package(table: dict[str, Any]) -> Package:
    files = [*table.get("wheels", ()), table.get("sdist", {}), table.get("archive", {})]
    hashes = {f"{kind}:{value}" for file in files for kind, value in file.get("hashes", {}).items()}
    if not hashes or "version" not in table:
        raise HmapError(
            f"{table['name']} has no file with a hash to lock",
            hint="Depend on a release or a wheel file, not on a folder or a git repository.",
        )
    return Package(table["name"], table["version"], table.get("marker", ""), tuple(sorted(hashes)))

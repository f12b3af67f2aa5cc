"""Add bundles to an index in a folder, and yank them."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import msgspec

from hmapdev.base.digests import sha256_of
from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.files import locked, replacing, write_atomic
from hmapdev.base.versions import version_order
from hmapdev.bundle.manifest import Manifest
from hmapdev.bundle.reader import open_bundle
from hmapdev.bundle.signing import SignerChangedError, examine
from hmapdev.bundle.violations import enforce
from hmapdev.index.listing import (
    FORMAT,
    LISTING,
    MAX_LISTING_SIZE,
    VERSION,
    Listed,
    Listing,
    Release,
    parse_listing,
    split_request,
)
from hmapdev.index.page import PAGE, is_generated, render_page


class Published(NamedTuple):
    name: str
    release: Release
    is_new: bool


def describe(path: Path) -> tuple[Manifest, Release]:
    """Verify a bundle, and give the entry that an index would have for it."""
    verdict, digest = examine(path), sha256_of(path)
    enforce(verdict.violations, f"{path} failed verification")
    with open_bundle(path) as bundle:
        manifest, needs, requires = bundle.manifest, bundle.needs, bundle.requires
    return manifest, Release(
        version=manifest.version,
        file=f"bundles/{manifest.name}/{manifest.version}/{manifest.name}_{digest[:12]}.hmap",
        size=path.stat().st_size,
        sha256=digest,
        signer=verdict.signer.fingerprint if verdict.signer else "",
        requires=requires,
        deprecated=manifest.deprecated,
        **needs._asdict(),
    )


def publish(
    bundles: Sequence[Path], folder: Path, tag: str | None = None, *, accept_signer: bool = False
) -> list[Published]:
    """All or none. The listing is written last, so it never names a file that is not there."""
    described = [describe(path) for path in bundles]
    for bundle, (_, release) in zip(bundles, described, strict=True):
        if tag is not None and tag.removeprefix("v") != release.version.removeprefix("v"):
            raise HmapError(
                f"{bundle} is version {release.version}, and the tag is {tag}",
                hint="Set the version in the project's manifest, commit, and tag that commit.",
            )
    pairs = combinations(zip(bundles, described, strict=True), 2)
    for (first, (manifest, one)), (second, (rival, other)) in pairs:
        if manifest.name == rival.name and _clash(one, other):
            raise HmapError(
                f"{first} and {second} are both {manifest.name} {one.version}, for one platform",
                hint="Publish one of them. The other may be left from an earlier build.",
            )
    folder.mkdir(parents=True, exist_ok=True)
    with _editing(folder) as listing:
        results = [_add(listing, *each, accept_signer) for each in described]
        for bundle, (_, release) in zip(bundles, described, strict=True):
            _store(bundle, folder / release.file)
    return results


def set_yanked(folder: Path, requests: Mapping[str, bool]) -> None:
    """Each key is `NAME==VERSION`. The files stay, for whoever asks for that very version."""
    if not (folder / LISTING).exists():
        raise HmapError(f"{folder} is not an index: it has no {LISTING}")
    with _editing(folder) as listing:
        for request, is_yanked in requests.items():
            name, version = split_request(request)
            if not version:
                raise UsageError(f"{request!r} has no version", hint=f"For example: {name}==1.2.0")
            if name not in listing.plugins:
                raise HmapError(f"the index {folder} has no plugin {name!r}")
            for release in listing.plugins[name].exactly(name, version):
                release.yanked = is_yanked


@contextmanager
def _editing(folder: Path) -> Iterator[Listing]:
    with locked(folder):
        path, page = folder / LISTING, folder / PAGE
        listing = parse_listing(path.read_bytes(), path) if path.exists() else Listing(FORMAT, {})
        yield listing
        listing.plugins = dict(sorted(listing.plugins.items()))
        data = msgspec.json.encode(listing)
        if len(data) > MAX_LISTING_SIZE:
            raise HmapError(f"{path} would be over {MAX_LISTING_SIZE >> 20} MiB")
        if not page.exists() or is_generated(page.read_bytes()):
            write_atomic(page, render_page(listing).encode())
        write_atomic(path, data)


def _add(listing: Listing, manifest: Manifest, release: Release, accept_signer: bool) -> Published:
    name, order = manifest.name, version_order(release.version)
    if not VERSION.fullmatch(release.version):
        raise HmapError(
            f"{name}: the version {release.version!r} cannot be published",
            hint="Use letters, digits and . + _ - as in 1.2.0.",
        )
    releases = listing.plugins[name].releases if name in listing.plugins else []
    for other in releases:
        if other.sha256 == release.sha256:
            return Published(name, other, is_new=False)
        if _clash(other, release):
            raise HmapError(
                f"{name} {other.version} is already published, with other content",
                hint="A published version never changes. Raise the version, and build again.",
            )
    if not accept_signer:
        _require_same_signer(name, release, releases)
    release.yanked = any(each.yanked for each in releases if version_order(each.version) == order)
    releases.append(release)
    releases.sort(key=lambda each: version_order(each.version), reverse=True)
    if releases[0] is release:
        listing.plugins[name] = Listed(
            releases,
            name_zh=manifest.name_zh,
            name_en=manifest.name_en,
            description=manifest.description,
            author=manifest.author,
            tags=manifest.tags,
        )
    return Published(name, release, is_new=True)


def _require_same_signer(name: str, release: Release, newest_first: list[Release]) -> None:
    """Users would refuse the upgrade, and the version could not be published again."""
    order = version_order(release.version)
    earlier = (e for e in newest_first if version_order(e.version) <= order and not e.yanked)
    if (last := next(earlier, None)) and last.signer not in ("", release.signer):
        raise HmapError(
            SignerChangedError(f"{name} {last.version}", last.signer, release.signer).message,
            hint="Its users would refuse it. Sign it with that key, or add --accept-signer.",
        )


def _clash(one: Release, other: Release) -> bool:
    """Whether two files claim one version and platform. One that names no platform is for all."""
    if one.sha256 == other.sha256 or version_order(one.version) != version_order(other.version):
        return False
    if not (one.platforms and other.platforms):
        return True
    return not set(one.platforms).isdisjoint(other.platforms)


def _store(bundle: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with bundle.open("rb") as source, replacing(target) as copy:
        shutil.copyfileobj(source, copy)

"""Read an index, and download from it, over HTTP or from a folder."""

import io
import os
import re
import time
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from hmapdev.base.digests import require_digest
from hmapdev.base.downloads import TIMEOUT, download
from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.network import is_url, redact, require_url
from hmapdev.base.progress import Progress
from hmapdev.bundle.rules import MAX_BUNDLE_SIZE
from hmapdev.index.listing import LISTING, MAX_LISTING_SIZE, Listed, Release, parse_listing
from hmapdev.index.page import PAGE
from hmapdev.index.registries import Offer, is_registry, parse_registry

# Seconds for a server that sends a listing drop by drop.
_SLOWEST_LISTING = 4 * TIMEOUT


def index_address(text: str) -> str:
    """The one spelling of an index's URL or folder, or a registry's file. Names are bound to it."""
    text = text.strip()
    if not text.isprintable():
        raise UsageError(f"{redact(text)!r} is not an address or a path")
    if "://" not in text:
        path = Path(os.path.expanduser(text))
        return os.path.realpath(path.parent if path.name in (LISTING, PAGE) else path)
    if re.search(r"://[^/]*@|[?#]", text):
        raise UsageError(
            "an index's address is shown and stored, so it cannot hold a password, `?` or `#`",
            hint="A login goes in ~/.netrc: machine HOST login USER password PASSWORD",
        )
    require_url(text)
    return text.removesuffix(f"/{LISTING}").removesuffix(f"/{PAGE}").rstrip("/")


class Index:
    def __init__(self, address: str) -> None:
        self.address = address
        # Not a `cached_property`: on Python 3.11 all instances would wait for one that hangs.
        self._plugins: dict[str, Listed] | HmapError | None = None
        self._offers: dict[str, Offer] = {}

    @property
    def plugins(self) -> dict[str, Listed]:
        """A failure is kept too, so that an index that hangs is waited for once."""
        if self._plugins is None:
            self._plugins = self._read()
        if isinstance(self._plugins, HmapError):
            raise self._plugins
        return self._plugins

    @property
    def offers(self) -> dict[str, Offer]:
        """A registry's plugins, which are to be built. An index of bundles has none."""
        return self._offers if self.plugins else {}

    def _read(self) -> dict[str, Listed] | HmapError:
        source = self.address if is_registry(self.address) else self.locate(LISTING)
        deadline = time.monotonic() + _SLOWEST_LISTING

        def watch(*_: int) -> None:
            if time.monotonic() > deadline:
                raise HmapError(f"{source} took over {_SLOWEST_LISTING} seconds")

        try:
            _copy(source, data := io.BytesIO(), MAX_LISTING_SIZE, watch)
            if source != self.address:
                return parse_listing(data.getvalue(), source).plugins
            self._offers = parse_registry(data.getvalue(), source)
            return {name: offer.listed for name, offer in self._offers.items()}
        except HmapError as error:
            return error

    def locate(self, file: str) -> str:
        if file.startswith("/") or ".." in file.split("/") or "\0" in file:
            raise HmapError(f"the index {self.address} names {file!r}, which is outside it")
        return f"{self.address}/{quote(file) if is_url(self.address) else file}"

    def fetch(self, name: str, release: Release, path: Path, progress: Progress | None) -> None:
        """Download a bundle, and check that it is all that the index says it is."""
        from hmapdev.index.publishing import describe

        source = self.locate(release.file)
        fetch_bundle(source, path, release.sha256, progress)
        manifest, found = describe(path)
        if (manifest.name, found.version) != (name, release.version):
            raise HmapError(
                f"{source} is {manifest.name} {found.version}, not {name} {release.version}"
            )
        if found.signer != release.signer:
            signer = f"the key {found.signer}" if found.signer else "nobody"
            raise HmapError(f"{source} is signed by {signer}, which is not what the index says")
        if found.requires != release.requires:
            raise HmapError(
                f"the index and {source} disagree on what {name} requires",
                hint="Only the bundle counts, so the index was edited. Tell whoever runs it.",
            )


def fetch_bundle(source: str, path: Path, sha256: str | None, progress: Progress | None) -> None:
    with path.open("wb") as file:
        _copy(source, file, MAX_BUNDLE_SIZE, progress)
    require_digest(path, sha256, redact(source))


def _copy(source: str, sink: BinaryIO, limit: int, progress: Progress | None = None) -> None:
    if is_url(source):
        is_text = source.endswith(".json")
        download(source, sink, progress, limit=limit, is_text=is_text, logs_in=True)
        return
    try:
        with open(source, "rb") as file:
            while sink.tell() <= limit and (chunk := file.read(1 << 20)):
                sink.write(chunk)
    except OSError as error:
        raise HmapError(f"cannot read {source}: {error.strerror}") from None
    if sink.tell() > limit:
        raise HmapError(f"{source} is over {limit >> 20} MiB")
